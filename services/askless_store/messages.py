"""Rows as the gRPC contracts show them."""

from collections.abc import Sequence

from sqlalchemy import select

from askless.v1 import store_pb2 as pb
from askless_store.class_list import class_list
from askless_store.database import Db
from askless_store.records import rule_systems_of, to_message
from askless_store.tables import Annotator, Model, Project, RuleSystem


def project_message(db: Db, project: Project) -> pb.Project:
    rule_systems = rule_systems_of(db, project)
    model = serving_model(db, project)
    return to_message(
        pb.Project,
        project,
        classes=class_list(db, project).rows,
        rule_systems=[rule_system_message(row) for row in rule_systems],
        model=model and model_message(model, project, rule_systems),
    )


def serving_model(db: Db, project: Project) -> Model | None:
    version = project.pinned_version or project.last_version
    return db.scalar(select(Model).filter_by(project_id=project.id, version=version))


def model_message(
    model: Model, project: Project, rule_systems: Sequence[RuleSystem]
) -> pb.ModelVersion:
    """It lists only the rule systems that are still what the model learned to trust."""
    unchanged = [r.number for r in rule_systems if model.rule_epochs.get(str(r.number)) == r.epoch]
    pinned = model.version == project.pinned_version
    return to_message(pb.ModelVersion, model, pinned=pinned, rule_systems=unchanged)


def rule_system_message(row: RuleSystem, *, with_secrets: bool = False) -> pb.RuleSystem:
    spec = row.spec if with_secrets else row.public_spec
    return to_message(pb.RuleSystem, row, id=row.number, spec=spec)


def annotator_message(row: Annotator) -> pb.Annotator:
    return to_message(pb.Annotator, row, id=row.number)
