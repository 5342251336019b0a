"""Joins the store's figures with the last round's findings."""

from typing import Any

from askless.api.status import Status
from askless.api.wire import from_wire, plain
from askless.domain.findings import Findings
from askless.domain.project_settings import LearningOptions
from askless.v1 import store_pb2 as pb

_OLD_POOL = "The accuracy does not yet describe the pool with its latest import."


def status_from(message: pb.Status) -> Status:
    project = message.project
    findings, version, latest = _of_last_round(message), message.findings_version or None, None
    measured = Findings.model_validate_json(message.measurement or "{}")
    if project.model.pinned and project.model.version != version:
        latest = {"version": version, "accuracy": findings.accuracy} if version else None
        findings, version = _of_pinned(message, measured, findings), project.model.version
    elif measured.classes and not message.measuring and project.model.version == version:
        findings = findings.model_copy(update={"classes": measured.classes})
    unfamiliar = {found.first_item: found.unfamiliar for found in findings.imports}
    names = {row.id: row.name for row in project.classes if not row.merged_into}
    return from_wire(
        Status,
        message,
        **findings.model_dump(include={"accuracy", "audit_answers", "measured_against", "notes"}),
        accuracy_version=version,
        latest=latest,
        provisional=findings.provisional or project.state != "finished",
        project=project.name,
        state=project.state,
        budget=project.budget,
        model=plain(project.model) if project.HasField("model") else None,
        target_accuracy=LearningOptions.model_validate_json(project.options).target_accuracy,
        annotators=[_annotator(row, findings) for row in message.annotators],
        rule_systems=[_rule_system(row, findings) for row in message.rule_systems],
        imports=[plain(i) | {"unfamiliar": unfamiliar.get(i.first_item)} for i in message.imports],
        classes=[
            dict(
                found, name=names[found.class_id], confused_with=names.get(found.confused_with or 0)
            )
            for found in findings.classes
            if found.class_id in names
        ],
    )


def _of_last_round(message: pb.Status) -> Findings:
    findings = Findings.model_validate_json(message.findings)
    if message.findings_cover_pool or not findings.accuracy:
        return findings
    outdated = {"accuracy": None, "rule_accuracy": [], "notes": [_OLD_POOL], "provisional": True}
    return findings.model_copy(update=outdated)


def _of_pinned(message: pb.Status, measured: Findings, last_round: Findings) -> Findings:
    """The labels' figures are the pinned version's; those of people and imports are the round's."""
    notes = [] if message.measurement else ["The pinned version has yet to be measured."]
    notes += measured.notes
    notes += [f"Latest version: {note}" for note in last_round.notes if note not in notes]
    kept = {name: getattr(last_round, name) for name in ("workers", "imports")}
    provisional = last_round.provisional or message.measuring
    return measured.model_copy(update=kept | {"notes": notes, "provisional": provisional})


def _annotator(row: pb.AnnotatorStatus, findings: Findings) -> dict[str, Any]:
    own = [dict(found) for found in findings.workers if found.annotator == row.annotator.id]
    return {
        **plain(row),
        **plain(row.annotator),
        "quality": next((found for found in own if found["worker"] is None), None),
        "workers": [found for found in own if found["worker"]],
    }


def _rule_system(row: pb.RuleSystemStatus, findings: Findings) -> dict[str, Any]:
    own = (found for found in findings.rule_accuracy if found.rule_system == row.rule_system.id)
    return {**dict(next(own, {})), **plain(row), **plain(row.rule_system)}
