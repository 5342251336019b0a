"""Finding items, and saying why each has its label."""

import polars as pl

from askless.api.search import FoundItem, FoundItems, Search
from askless.domain.frames import named
from askless.errors import ConflictError
from askless.learning.classifier import Classifier
from askless.learning.method import FIELD_COLUMNS
from askless.learning.snapshot import FEEDBACK, IS_CORRECTION, IS_IMPORTED, Snapshot
from askless.loading.catalog import NO_MODEL_YET
from askless.loading.rows import find_items
from askless.runtime.storage import Storage
from askless.sources.rows import ITEM_ID
from askless.v1 import store_pb2 as pb
from askless.v1.store_pb2_grpc import StoreStub
from askless_scoring.filtering import Matches
from askless_scoring.labelling import Labelling


def search_items(store: StoreStub, storage: Storage, call: pb.Call) -> pb.Document:
    stored = store.GetSnapshot(pb.SnapshotRequest(project=call.project))
    found = _search(storage, stored, Search.model_validate_json(call.body))
    return pb.Document(json=found.model_dump_json())


def _search(storage: Storage, stored: pb.Snapshot, request: Search) -> FoundItems:
    project = stored.manifest.project
    if not project.HasField("model"):
        raise ConflictError(NO_MODEL_YET)
    view, manifest = Labelling.of(storage, stored, project.model), stored.manifest
    matches = Matches(storage, manifest, view, request)
    page = pl.Series("item", dtype=pl.Int64)
    for run in matches.by_text(request.start):
        if len(page.append(run)) > request.limit:
            break
    reply = FoundItems(items=[], next=page[request.limit] if len(page) > request.limit else None)
    # The item with that very id leads the first page, beside its limit.
    leading = matches.by_id.head(0 if request.start else request.limit)
    numbers = pl.concat([leading, page.head(request.limit)])
    if numbers.is_empty():
        return reply

    items = find_items(storage, manifest, numbers.to_list())
    found = items.select("item", ITEM_ID, "text", "amount", "date", "group").collect()
    labels = view.labels(found["item"]).rename({"predicted_label": "label"})
    # What was said about one item speaks for the others of its group too.
    snapshot = view.snapshot
    asked = [
        frame["item"] for frame in (found, snapshot.answers, snapshot.feedback, snapshot.lookups)
    ]
    free = [rules.column for rules in snapshot.rule_systems if rules.covers_pool]
    kin = view.pool.index.named(pl.concat(asked), *free)
    kin = kin.filter(pl.col("group").is_in(found["group"].implode()))
    said = _evidence(view.snapshot, kin, found["item"]).with_columns(
        label=named("class_id", view.names.by_id)
    )
    own = view.pool.index.named(found["item"], "text", "amount", FIELD_COLUMNS)
    alone = Classifier(view.model, view.names).predict_rows(own, alternatives=2)
    corrections = view.snapshot.answers.filter(IS_CORRECTION, ~IS_IMPORTED)["item"]
    marks = {
        "corrected": pl.col("item").is_in(corrections.implode()),
        "in_review": pl.col("item").is_in(view.snapshot.reviews),
    }
    rows = found.hstack(labels).with_columns(**marks).to_dicts()
    for row, guess in zip(rows, alone, strict=True):
        about = said.filter(group=row.pop("group")).with_columns(
            same_item=pl.col("item") == row["item"]
        )
        about = about.filter(pl.col("same_item") | pl.col("asked"))
        summary = about.group_by("source", "name", "kind", "label", "same_item").len("count")
        evidence = summary.sort("same_item", "count", "name", descending=True).to_dicts()
        reply.items.append(
            FoundItem(**row, evidence=evidence, model_alone=[guess, *guess.alternatives])
        )
    reply.items.sort(key=lambda one: one.item not in leading)
    return reply


def _evidence(snapshot: Snapshot, kin: pl.DataFrame, shown: pl.Series) -> pl.DataFrame:
    """Answers and lookups about these groups, and what free rule systems say of the items shown."""
    people = {annotator.id: annotator.name for annotator in snapshot.annotators}
    systems = {rules.id: rules.name for rules in snapshot.rule_systems}
    rule_kind = (
        pl.when(pl.col("class_id").is_null()).then(pl.lit("abstained")).otherwise(pl.lit("class"))
    )

    own = kin.filter(pl.col("item").is_in(shown.implode()))
    by_rules = [
        snapshot.lookups.select("item", "class_id", name=named("rule_system", systems), asked=True),
        *(
            own.select("item", class_id=rules.column, name=pl.lit(rules.name), asked=False)
            for rules in snapshot.rule_systems
            if rules.covers_pool
        ),
    ]
    parts = [
        pl.concat([snapshot.answers, snapshot.feedback]).select(
            "item",
            "class_id",
            "kind",
            name=named("annotator", people, otherwise=FEEDBACK),
            source=pl.lit("person"),
            asked=True,
        ),
        pl.concat(by_rules).with_columns(kind=rule_kind, source=pl.lit("rule")),
    ]
    return pl.concat(parts, how="diagonal").join(kin.select("item", "group"), on="item")
