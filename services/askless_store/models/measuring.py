"""Measuring the version that predicts, where a round's own findings do not describe it.

A round measures the version that it fitted. A pinned version is measured after each round, and
any version once more before the project finishes with it.
"""

from typing import Any

from sqlalchemy import update

from askless.api import files
from askless.api.status import LatestVersion
from askless.domain.findings import Findings
from askless.errors import ConflictError
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.jobs.operations import shown_job
from askless_store.jobs.queue import cancel, enqueue, ensure, params_of
from askless_store.jobs.tables import Job
from askless_store.lookups.queries import rule_systems_of
from askless_store.models.operations import find_model, model_message, serving_model
from askless_store.models.tables import Model
from askless_store.monitoring.episodes import note_accuracy
from askless_store.projects.tables import Project
from askless_store.queries import row_of, rows_of
from askless_store.registry import applies, writes
from askless_store.rounds.phases import Phase, is_planned

_THIN = 0.75  # of the audit's answers
_OLD_POOL = "The accuracy does not yet describe the pool with its latest import."


def record_round(db: Db, project: Project) -> None:
    """A version keeps what its own round found, until it is measured again."""
    plan = project.planning
    model = row_of(db, Model, project, Model.version == plan.findings_version)
    if model and _has_current_round(project):
        findings = Findings.model_validate_json(plan.findings)
        model.measurement = plan.findings if findings.accuracy else None
        _watch(db, project, model, findings)
        if not findings.provisional:
            _forget_thin_measurements(db, project, findings.audit_answers)


def _forget_thin_measurements(db: Db, project: Project, audit_answers: int) -> None:
    """So that they are made again, and the versions can be compared."""
    for model in rows_of(db, Model, project, Model.measurement.is_not(None)):
        own = Findings.model_validate_json(model.measurement or "{}").audit_answers
        if own < _THIN * audit_answers and model.version != project.pinned_version:
            model.measurement = model.measured_after = None


def measure(db: Db, project: Project) -> bool:
    """Start a measurement if one is due; true if none is that the project must wait for."""
    if model := model_to_measure(db, project):
        ensure(db, project, "measure", _params(db, project, model), "measure")
    elif earlier := _unmeasured(db, project):
        ensure(db, project, "measure", _params(db, project, earlier), "compare")
    return model is None


def _unmeasured(db: Db, project: Project) -> Model | None:
    """One that has no figure for the audit as it is, once the rounds rest."""
    if not (is_planned(project) and _has_current_round(project)):
        return None
    model = row_of(db, Model, project, Model.measurement.is_(None))
    return model if model and _of_last_round(project).accuracy else None


@writes
def measure_model(db: Db, project: Project, call: pb.Call) -> files.Job:
    """On request, so that any two versions can be compared by the same audit."""
    model = find_model(db, project, call.id)
    if not _has_current_round(project):
        raise ConflictError("Nothing can be measured until a round has seen the latest items.")
    params = _params(db, project, model)
    job = enqueue(db, project, "measure", params, lane="compare", owner=call.caller.key)
    return shown_job(job, project)


def _params(db: Db, project: Project, model: Model) -> pb.JobParams:
    """`stop` is set for the version that predicts, whose classes are counted in the whole pool."""
    version = model_message(model, rule_systems_of(db, project))
    after = project.planning.findings_version if model is serving_model(db, project) else None
    return pb.JobParams(model=version, stop=after or 0)


def _has_current_round(project: Project) -> bool:
    plan = project.planning
    return plan.findings_version is not None and plan.findings_items == project.next_item


def model_to_measure(db: Db, project: Project) -> Model | None:
    plan = project.planning
    if not (project.pinned_version or plan.phase == Phase.MEASURING):
        return None
    if not _has_current_round(project):
        return None
    model = serving_model(db, project)
    return model if model and model.measured_after != plan.findings_version else None


@applies("measure")
def _measured(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    params = params_of(job)
    model = row_of(db, Model, project, Model.version == params.model.version)
    # One that was pinned meanwhile may have a fuller measurement by now.
    if model and (params.stop or model.measured_after != project.planning.findings_version):
        model.measurement, model.measured_after = output.result, params.stop
        _watch(db, project, model, Findings.model_validate_json(output.result))


def _watch(db: Db, project: Project, measured: Model, findings: Findings) -> None:
    if measured is serving_model(db, project):
        note_accuracy(db, project, findings)


def forget_measurements(db: Db, project: Project) -> None:
    """They were of other rows."""
    cancel(db, project, Job.kind == "measure")
    own = update(Model).filter_by(project_id=project.id)
    db.execute(own.values(measurement=None, measured_after=None))


def delivered_findings(
    project: Project, model: Model | None, measuring: bool
) -> tuple[Findings, dict[str, Any]]:
    """What is known of the labels that `model` delivers, and the status's fields that say whose."""
    last_round, version = _of_last_round(project), project.planning.findings_version
    measured = Findings.model_validate_json((model and model.measurement) or "{}")
    if model and project.pinned_version not in (None, version):
        notes = (
            measured.notes if model.measurement else ["The pinned version has yet to be measured."]
        )
        notes += [f"Latest version: {note}" for note in last_round.notes if note not in notes]
        kept = {"workers": last_round.workers, "imports": last_round.imports, "notes": notes}
        provisional = {"provisional": last_round.provisional or measuring}
        latest = LatestVersion(version=version, accuracy=last_round.accuracy) if version else None
        versions = {"accuracy_version": model.version, "latest": latest}
        return measured.model_copy(update=kept | provisional), versions
    if model and model.version == version == model.measured_after and measured.classes:
        last_round.classes = measured.classes  # A round only estimates their rows.
    return last_round, {"accuracy_version": version}


def _of_last_round(project: Project) -> Findings:
    findings = Findings.model_validate_json(project.planning.findings)
    if project.planning.findings_items == project.next_item or not findings.accuracy:
        return findings
    figures = dict.fromkeys(("accuracy", "by_money", "newest", "parent_accuracy"))
    outdated = {"rule_accuracy": [], "notes": [_OLD_POOL], "provisional": True}
    return findings.model_copy(update=figures | outdated)
