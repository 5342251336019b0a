"""Publishing, listing, pinning and rolling back model versions."""

from collections.abc import Sequence

from sqlalchemy import select

from askless.api import projects as api
from askless.domain.findings import Findings
from askless.errors import NotFoundError
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.lookups.queries import rule_systems_of
from askless_store.lookups.tables import RuleSystem
from askless_store.models import pins
from askless_store.models.tables import Model
from askless_store.projects.tables import Project
from askless_store.queries import delete_of, row_of, rows_of, shown
from askless_store.registry import reads, writes
from askless_store.webhooks.operations import announce

_MODELS_KEPT = 10


def find_model(db: Db, project: Project, version: int) -> Model:
    model = row_of(db, Model, project, Model.version == version)
    if model is None:
        raise NotFoundError(f"The project has no model version {version}.")
    return model


@reads
def list_models(db: Db, project: Project) -> api.ModelVersions:
    return _versions(db, project)


@writes
def pin_model(db: Db, project: Project, pin: api.ModelPin) -> api.ModelVersions:
    project.pinned_version = (
        None if pin.version is None else find_model(db, project, pin.version).version
    )
    log_event(db, project, pins.PINNED, version=project.pinned_version)
    return _versions(db, project)


@writes
def roll_back_model(db: Db, project: Project) -> api.ModelVersions:
    kept = [model.version for model in rows_of(db, Model, project)]
    project.pinned_version = pins.version_before(db, project, kept)
    log_event(db, project, pins.ROLLED_BACK, version=project.pinned_version)
    return _versions(db, project)


def _versions(db: Db, project: Project) -> api.ModelVersions:
    models = reversed(rows_of(db, Model, project))
    return api.ModelVersions(models=[_measured_version(row, project) for row in models])


def _measured_version(model: Model, project: Project) -> api.MeasuredVersion:
    plan = project.planning
    own = plan.findings if model.version == plan.findings_version else model.measurement
    is_of_this_pool = plan.findings_items == project.next_item
    found = Findings.model_validate_json(own if own and is_of_this_pool else "{}")
    return api.MeasuredVersion(
        **dict(shown_model(model, project)),
        accuracy=found.accuracy,
        audit_answers=found.audit_answers,
    )


def publish(db: Db, project: Project, learned: pb.ModelVersion, folder: str) -> pb.ModelVersion:
    rule_systems = rule_systems_of(db, project)
    project.last_version += 1
    model = Model(
        project_id=project.id,
        version=project.last_version,
        method=learned.method,
        sequence=learned.sequence,
        answers=learned.answers,
        lookups=learned.lookups,
        folder=folder,
        space_folder=learned.space_folder,
        rule_epochs={
            str(row.number): row.epoch for row in rule_systems if row.number in learned.rule_systems
        },
    )
    db.add(model)
    old = Model.version <= model.version - _MODELS_KEPT
    pinned = Model.version.in_(pins.ever_pinned(db, project))
    delete_of(db, Model, project, old, ~Model.final, ~pinned)
    announce(db, project, "model.published", version=model.version)
    return model_message(model, rule_systems)


def serving_model(db: Db, project: Project) -> Model | None:
    version = project.pinned_version or project.last_version
    return db.scalar(select(Model).filter_by(project_id=project.id, version=version))


def shown_model(model: Model, project: Project) -> api.ModelVersion:
    return shown(api.ModelVersion, model, pinned=model.version == project.pinned_version)


def model_message(model: Model, rule_systems: Sequence[RuleSystem]) -> pb.ModelVersion:
    """It lists only the rule systems that are still what the model learned to trust."""
    unchanged = [r.number for r in rule_systems if model.rule_epochs.get(str(r.number)) == r.epoch]
    return pb.ModelVersion(
        version=model.version,
        method=model.method,
        folder=model.folder,
        space_folder=model.space_folder,
        rule_systems=unchanged,
    )
