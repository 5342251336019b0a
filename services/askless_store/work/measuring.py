"""Measuring the version that predicts, where a round's own findings do not describe it.

A round measures the version that it fitted. A pinned version is measured after each round, and
any version once more before the project finishes with it.
"""

from sqlalchemy import update

from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.messages import serving_model
from askless_store.records import row_of
from askless_store.tables import Job, Model, Project
from askless_store.work.queue import cancel, params_of


def model_to_measure(db: Db, project: Project) -> Model | None:
    is_finishing = project.state == "running" and project.stop_reason
    if not (project.pinned_version or is_finishing):
        return None
    if project.findings_version is None or project.findings_items != project.next_item:
        return None
    model = serving_model(db, project)
    return model if model and model.measured_after != project.findings_version else None


def measured(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params = params_of(job)
    if model := row_of(db, Model, project, Model.version == params.model.version):
        model.measurement, model.measured_after = output.result, params.stop


def forget_measurements(db: Db, project: Project) -> None:
    """They were of other rows."""
    cancel(db, project, Job.kind == "measure")
    own = update(Model).filter_by(project_id=project.id)
    db.execute(own.values(measurement=None, measured_after=None))
