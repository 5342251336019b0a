"""Putting a round's findings, which know only numbers, into a status."""

from collections.abc import Mapping, Sequence

from askless.api.status import ClassStatus, Quality, Status, WorkerStatus
from askless.domain.findings import Findings
from askless.domain.states import ProjectState


def with_findings(
    status: Status,
    findings: Findings,
    class_names: Mapping[int, str],
    annotator_ids: Sequence[int],
    first_items: Sequence[int],
) -> Status:
    """The last two are those of the status's annotators and imports, in order."""
    for annotator, number in zip(status.annotators, annotator_ids, strict=True):
        own = [dict(found) for found in findings.workers if found.annotator == number]
        annotator.quality = next((Quality(**one) for one in own if one["worker"] is None), None)
        annotator.workers = [WorkerStatus(**one) for one in own if one["worker"]]
    for rules in status.rule_systems:
        for measured in findings.rule_accuracy:
            if measured.rule_system == rules.id:
                rules.accuracy, rules.gain_shown = measured.accuracy, measured.gain_shown
    unfamiliar = {found.first_item: found.unfamiliar for found in findings.imports}
    for file, first_item in zip(status.imports, first_items, strict=True):
        file.unfamiliar = unfamiliar.get(first_item) if file.items else None
    status.classes = [
        ClassStatus(
            name=class_names[found.class_id],
            answers=found.answers,
            rows=found.rows,
            confused_with=class_names.get(found.confused_with or 0),
        )
        for found in findings.classes
        if found.class_id in class_names
    ]
    status.accuracy, status.notes = findings.accuracy, findings.notes
    status.by_money, status.newest = findings.by_money, findings.newest
    status.parent_accuracy = findings.parent_accuracy
    status.audit_answers, status.measured_against = (
        findings.audit_answers,
        findings.measured_against,
    )
    status.provisional = findings.provisional or status.state != ProjectState.FINISHED
    return status
