"""Measuring model versions: by the audit for the status, and in full on request."""

from askless.api.evaluation import Evaluation
from askless.files.options import ReadOptions
from askless.learning import cycle
from askless.learning.evaluation.on_audit import Version, evaluate_audit
from askless.learning.evaluation.on_file import evaluate_file
from askless.loading.catalog import class_names
from askless.loading.evidence import to_snapshot
from askless.loading.learning import load_pool
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb
from askless_scoring.file_predictions import classifier_of, giving_up_on_sources
from askless_scoring.labelling import Labelling


def measure_labels(work: Work) -> pb.JobOutput:
    """Findings about the labels that an export with this model version delivers."""
    version, predicts = work.params.model, bool(work.params.stop)
    stored = work.store.GetSnapshot(pb.SnapshotRequest(project=work.job.project))
    view, snapshot = Labelling.of(work.storage, stored, version), to_snapshot(stored)
    findings = cycle.measure(view.model, view.pool, snapshot, version.rule_systems)
    findings.provisional = not snapshot.open_tasks.is_empty()
    # Labelling a pool that is still being encoded would do the trainer's work again.
    encoded = load_pool(work.storage, stored.manifest).features["group"]
    if predicts and view.pool.index.groups["group"].is_in(encoded.implode()).all():
        findings.classes = cycle.count_classes(view.model, view.pool, view.snapshot)
    return pb.JobOutput(result=findings.model_dump_json())


def evaluate(work: Work) -> pb.JobOutput:
    versions = list(work.params.models) or [work.params.model]
    evaluation = (_on_file if work.params.uploads else _on_audit)(work, versions)
    return pb.JobOutput(result=evaluation.model_dump_json())


def _on_file(work: Work, versions: list[pb.ModelVersion]) -> Evaluation:
    """Corrections made since a version was fitted are no merit of that version."""
    (upload,) = work.params.uploads
    options = ReadOptions.model_validate_json(work.params.read_options)
    whole = ((one.version, classifier_of(work, one, corrected=False)) for one in versions)
    with giving_up_on_sources(work):
        return evaluate_file(
            {version: own.alone() if work.params.model_only else own for version, own in whole},
            work.upload(upload),
            options,
            name=upload.name,
        )


def _on_audit(work: Work, versions: list[pb.ModelVersion]) -> Evaluation:
    stored = work.store.GetSnapshot(pb.SnapshotRequest(project=work.job.project))
    applied: dict[int | None, Version] = {}
    for version in versions:
        view = Labelling.of(work.storage, stored, version)
        rule_systems = () if work.params.model_only else version.rule_systems
        applied[version.version] = Version(view.model, view.pool, rule_systems)
    return evaluate_audit(applied, to_snapshot(stored), class_names(stored.manifest.project))


HANDLERS = {"measure": measure_labels, "evaluate": evaluate}
