"""Model versions: listing, pinning and rolling back."""

from askless.errors import ConflictError, NotFoundError
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.messages import model_message
from askless_store.records import (
    find_project,
    lock_project,
    log_event,
    row_of,
    rows_of,
    rule_systems_of,
)
from askless_store.registry import reads, writes
from askless_store.tables import Model, Project


def find_model(db: Db, project: Project, version: int) -> Model:
    model = row_of(db, Model, project, Model.version == version)
    if model is None:
        raise NotFoundError(f"The project has no model version {version}.")
    return model


@reads
def list_models(db: Db, request: pb.ProjectRef) -> pb.ModelVersions:
    return _versions(db, find_project(db, request.project))


@writes
def pin_model(db: Db, request: pb.PinModelRequest) -> pb.ModelVersions:
    project = lock_project(db, request.project)
    pinned = find_model(db, project, request.version) if request.HasField("version") else None
    return _pin(db, project, pinned)


@writes
def roll_back_model(db: Db, request: pb.ProjectRef) -> pb.ModelVersions:
    project = lock_project(db, request.project)
    serving = project.pinned_version or project.last_version
    earlier = rows_of(db, Model, project, Model.version < serving)
    if not earlier:
        raise ConflictError("There is no earlier model version to roll back to.")
    return _pin(db, project, earlier[-1])


def _pin(db: Db, project: Project, model: Model | None) -> pb.ModelVersions:
    project.pinned_version = model.version if model else None
    log_event(db, project, "model.pinned", version=project.pinned_version)
    return _versions(db, project)


def _versions(db: Db, project: Project) -> pb.ModelVersions:
    rule_systems = rule_systems_of(db, project)
    models = reversed(rows_of(db, Model, project))
    return pb.ModelVersions(models=[model_message(row, project, rule_systems) for row in models])
