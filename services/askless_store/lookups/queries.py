"""Finding a rule system, and its spec and other forms."""

import json
from collections import Counter
from collections.abc import Sequence

from askless.api import projects as api
from askless.domain.money import to_units
from askless.errors import NotFoundError
from askless.sources.specs import RuleSpec, load_rule_spec
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.jobs.queue import cancel
from askless_store.jobs.tables import Job
from askless_store.lookups.tables import RuleSystem
from askless_store.projects.tables import Project
from askless_store.queries import delete_of, row_of, rows_of
from askless_store.rounds.tables import Artifact

MAX_CODES = 1_000


def rule_systems_of(db: Db, project: Project) -> Sequence[RuleSystem]:
    return rows_of(db, RuleSystem, project, ~RuleSystem.removed)


def find_rule_system(db: Db, project: Project, number: int) -> RuleSystem:
    found = row_of(db, RuleSystem, project, RuleSystem.number == number, ~RuleSystem.removed)
    if found is None:
        raise NotFoundError(f"The project has no rule system {number}.")
    return found


def spec_of(rules: RuleSystem) -> RuleSpec:
    return load_rule_spec(json.loads(rules.spec))


def set_spec(rules: RuleSystem, spec: RuleSpec) -> None:
    rules.spec, rules.public_spec = spec.model_dump_json(), json.dumps(spec.public())
    rules.is_remote = spec.is_remote


def count_codes(rules: RuleSystem, counts: dict[str, int]) -> None:
    """Tally what it said, so that the status can name the codes that match no class."""
    total = Counter(rules.code_counts) + Counter(counts)
    rules.code_counts = dict(total.most_common(MAX_CODES))


def count_tokens(rules: RuleSystem, tokens: pb.Tokens) -> None:
    rules.input_tokens += tokens.input
    rules.output_tokens += tokens.output


def is_language_model(rules: RuleSystem) -> bool:
    return json.loads(rules.public_spec)["kind"] == "language_model"


def is_restricted(rules: RuleSystem) -> bool:
    """From the spec without secrets, which is loaded with the row."""
    spec = json.loads(rules.public_spec) if rules.is_remote else {}
    return spec.get("in_house") is False and not spec["show_all_texts"]


def shown_rule_system(row: RuleSystem) -> api.RuleSystem:
    spec = json.loads(row.public_spec)
    return api.RuleSystem(id=row.number, name=row.name, price=to_units(row.price), spec=spec)


def rule_system_message(row: RuleSystem, *, with_secrets: bool = False) -> pb.RuleSystem:
    return pb.RuleSystem(
        id=row.number,
        name=row.name,
        price=row.price,
        spec=row.spec if with_secrets else row.public_spec,
        revision=row.revision,
        covers_pool=row.covers_pool,
        imported_labels=row.imported_labels,
        doubt=row.doubt,
        suspended=row.suspended,
        external=is_restricted(row),
    )


def uncover(db: Db, project: Project, rules: RuleSystem) -> None:
    """Drop its codes for the pool, so that it is applied to every item again."""
    cancel(db, project, Job.lane == f"cover:{rules.number}")
    delete_of(db, Artifact, project, Artifact.rule_system_id == rules.id)
    rules.covered_items, rules.code_counts = 0, {}
