"""Customers' and clerks' own corrections: free answers of an annotator whose worth is learned."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import polars as pl

from askless.api import feedback as api
from askless.domain.accounts import account_digest, account_key, key_of
from askless.errors import InvalidInputError, NotFoundError
from askless.loading.ids import find_by_id
from askless.v1 import store_pb2 as pb
from askless_store.database import Database, Db
from askless_store.handlers import changing
from askless_store.imports.searching import search_imports
from askless_store.projects.catalog import manifest_of
from askless_store.projects.class_list import class_list
from askless_store.projects.queries import lock_project
from askless_store.projects.tables import Project
from askless_store.queries import count_of, insert_all, rows_of
from askless_store.registry import reads
from askless_store.tasks import queries as tasks
from askless_store.tasks.annotators import feedback_annotator
from askless_store.tasks.answers import next_answer
from askless_store.tasks.tables import Answer

_IS_FEEDBACK = Answer.purpose == "feedback"
_Found = tuple[int, str | None]  # an item, and the key of its account


@reads
def record_feedback(db: Db, call: pb.Call, request: api.Feedback) -> api.FeedbackResults:
    """Searching the files takes long, so no transaction is open until the items are found."""
    db.close()
    search = partial(_find, db.database, [one.id for one in request.items])
    while True:
        found, imports = search_imports(db.database, call.project, search)
        with changing(db.database) as writing:
            project = lock_project(writing, call.project)
            now = {row.folder for row in manifest_of(writing, project).imports}
            if now.issuperset(row.folder for row in imports):  # Or some rows may have gone.
                return _record(writing, project, request.items, found)


def count_feedback(db: Db, project: Project) -> int:
    return count_of(db, Answer, project, _IS_FEEDBACK, tasks.in_force(project))


def _find(database: Database, ids: list[str], imports: list[pb.Import]) -> dict[str, list[_Found]]:
    rows = find_by_id(database.storage, imports, ids)
    found = defaultdict(list)
    for item_id, item, account in (
        rows.select("id", "item", account_key(pl.col("account"))).collect().rows()
    ):
        found[item_id].append((item, account))
    return found


def _record(
    db: Db, project: Project, given: Sequence[api.FeedbackItem], found: dict[str, list[_Found]]
) -> api.FeedbackResults:
    classes, results, answers = class_list(db, project), [], []
    items = [item for matches in found.values() for item, _ in matches]
    earlier = rows_of(db, Answer, project, _IS_FEEDBACK, Answer.item.in_(items))
    last = {row.item: (row.sequence, row.class_id) for row in earlier}
    annotator = None
    for one in given:
        try:
            item, account = _only_match(one, found[one.id])
            class_id = classes.id_of(one.label) if one.label else None
        except (InvalidInputError, NotFoundError) as error:
            status = "not_found" if isinstance(error, NotFoundError) else "invalid"
            results.append({"id": one.id, "status": status, "detail": str(error)})
            continue
        supersedes, before = last.get(item, (None, None))
        # By name, so that a class is the same before and after a merge.
        if classes.names.by_id.get(before or 0) == classes.names.by_id.get(class_id or 0):
            results.append({"id": one.id, "status": "repeat"})
            continue
        annotator = annotator or feedback_annotator(db, project)
        answer = next_answer(project, annotator, item, "class" if class_id else "undo", class_id)
        worker = account_digest(account, project.folder)[:16] if account else ""
        answers.append(
            answer | {"worker": worker, "purpose": "feedback", "price": 0, "supersedes": supersedes}
        )
        last[item] = project.sequence, class_id
        status = ("corrected" if class_id else "undone") if before else "accepted"
        results.append({"id": one.id, "status": status})
    insert_all(db, Answer, answers)
    return api.FeedbackResults.model_validate({"results": results})


def _only_match(one: api.FeedbackItem, matches: list[_Found]) -> _Found:
    if one.account:
        matches = [match for match in matches if match[1] in (None, key_of(one.account))]
    if not matches:
        raise NotFoundError("The project has no such transaction: import or push it first.")
    if len(matches) > 1:
        raise InvalidInputError("Several transactions have this id: give the account too.")
    return matches[0]
