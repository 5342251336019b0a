"""The version that a prediction is to use, and the corrections that go on top of it."""

from sqlalchemy import Index, func, select

from askless.errors import ConflictError
from askless.loading.catalog import NO_MODEL_YET
from askless.v1 import serving_pb2
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.lookups.queries import rule_systems_of
from askless_store.models.operations import find_model, model_message
from askless_store.projects.catalog import catalog_of, manifest_of
from askless_store.projects.tables import Project
from askless_store.queries import rows_of
from askless_store.registry import reads
from askless_store.tasks.tables import Answer

# Corrections are few among the answers, and are looked for every second.
Index("ix_answers_project_id_purpose_sequence", Answer.project_id, Answer.purpose, Answer.sequence)
_IS_CORRECTION = Answer.purpose == "correction"


@reads
def get_serving(db: Db, project: Project, request: serving_pb2.VersionRef) -> serving_pb2.Serving:
    catalog = catalog_of(db, project)
    if request.HasField("version"):
        model = find_model(db, project, request.version)
        catalog.model.CopyFrom(model_message(model, rule_systems_of(db, project)))
    if not catalog.HasField("model"):
        raise ConflictError(NO_MODEL_YET)
    own = select(func.count(), func.max(Answer.sequence)).filter_by(project_id=project.id)
    count, last = db.execute(own.where(_IS_CORRECTION)).one()
    # Reading an import again changes its texts, and brings new features.
    revision = f"{count} {last} {project.preparation.space_folder}" if count else ""
    return serving_pb2.Serving(project=catalog, corrections=revision)


@reads
def get_corrections(db: Db, project: Project) -> serving_pb2.Corrections:
    latest: dict[int, int | None] = {}
    for answer in rows_of(db, Answer, project, _IS_CORRECTION):
        latest.pop(answer.item, None)
        latest[answer.item] = answer.class_id  # There is none if it was taken back.
    standing = {item: class_id for item, class_id in latest.items() if class_id is not None}
    return serving_pb2.Corrections(
        manifest=manifest_of(db, project), items=standing.keys(), class_ids=standing.values()
    )


@reads
def get_fitted_pool(db: Db, project: Project, request: serving_pb2.VersionRef) -> pb.Manifest:
    """Its `next_item` is the first that was imported after the version was fitted."""
    model, manifest = find_model(db, project, request.version), manifest_of(db, project)
    later = select(func.min(Import.first_item)).where(
        Import.project_id == project.id, Import.created_at > model.created_at
    )
    if (first := db.scalar(later)) is not None:
        manifest.next_item = first
    return manifest
