"""A project's classes and rule systems, as the learner and the classifier want them."""

import json
from collections.abc import Collection, Iterable

from askless.domain.classes import ClassInfo, ClassNames
from askless.errors import InvalidInputError
from askless.sources.specs import ColumnRules, RuleSpec, load_rule_spec
from askless.v1 import store_pb2 as pb
from askless.v1.store_pb2_grpc import StoreStub

NO_MODEL_YET = "The project has no model yet: start it, and let a round finish."


def live_classes(project: pb.Catalog) -> tuple[ClassInfo, ...]:
    return tuple(_class_info(row) for row in project.classes if not row.merged_into)


def _class_info(row: pb.Class) -> ClassInfo:
    return ClassInfo(row.id, row.name, row.description, row.parent or None)


def current_ids(project: pb.Catalog) -> dict[int, int]:
    """For every class id, the id that stands for it since any merges."""
    return {row.id: row.merged_into or row.id for row in project.classes}


def class_names(project: pb.Catalog) -> ClassNames:
    former = ((name, row.id) for row in project.classes for name in row.former_names)
    return ClassNames.of(map(_class_info, project.classes), current_ids(project), former)


def code_spec(rules: pb.RuleSystem) -> RuleSpec:
    """Enough of a spec to turn its codes into classes; the rest stays in the store."""
    return ColumnRules(column="code", codes=json.loads(rules.spec)["codes"])


def columns_read(rules: pb.RuleSystem) -> list[str]:
    """The file's own columns that the rule system reads."""
    spec = json.loads(rules.spec)
    if rules.imported_labels:
        return []
    return [spec["column"]] if "column" in spec else list(spec.get("extra_columns", ()))


def needed_columns(project: pb.Catalog) -> list[str]:
    return [column for rules in project.rule_systems for column in columns_read(rules)]


def require_columns(needed: Iterable[str], present: Collection[str]) -> None:
    for column in needed:
        if column not in present:
            raise InvalidInputError(
                f"A rule system reads the column {column!r}, which the rows do not have. "
                f"Their columns are: {', '.join(sorted(present))}."
            )


def fetch_spec(store: StoreStub, project: str, rule_system: int) -> RuleSpec:
    """The whole spec, with its secrets."""
    rules = store.GetRuleSystem(pb.RuleSystemRef(project=project, id=rule_system))
    return load_rule_spec(json.loads(rules.spec))


def consulted_rules(project: pb.Catalog, model: pb.ModelVersion) -> list[pb.RuleSystem]:
    """The rule systems that have a say in this model's predictions."""
    known = (rules for rules in project.rule_systems if rules.id in model.rule_systems)
    return [rules for rules in known if not rules.imported_labels]
