"""The jobs that label an uploaded file, and that pack a model for use elsewhere."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from askless.errors import InvalidInputError, UnavailableError
from askless.files.options import ReadOptions
from askless.learning import decay
from askless.learning.classifier import Classifier
from askless.learning.file_labelling import label_file
from askless.loading.learning import load_space
from askless.loading.rows import layouts_of
from askless.loading.sources import briefing_of, policy_of
from askless.runtime.jobs.runner import Work
from askless.v1 import serving_pb2
from askless.v1 import store_pb2 as pb
from askless_scoring.labellers import Services, classifier_for, with_corrections
from askless_scoring.monitoring import Meter

_ATTEMPTS = 4


def predict_file(work: Work) -> pb.JobOutput:
    params = work.params
    whole = classifier_of(work, params.model)
    version = serving_pb2.VersionRef(project=work.job.project, version=params.model.version)
    meter = Meter(_services(work), version, whole)
    classifier = whole.alone() if params.model_only else whole
    (upload,) = params.uploads
    file = f"predictions.{params.format}"
    with giving_up_on_sources(work):
        summary = label_file(
            classifier,
            work.upload(upload),
            ReadOptions.model_validate_json(params.read_options),
            work.out / file,
            upload.name,
            lambda *part: meter.add(decay.observe(whole, *part, model_only=params.model_only)),
        )
    meter.report()
    return pb.JobOutput(file=file, result=summary.model_dump_json())


def export_model(work: Work) -> pb.JobOutput:
    version = work.params.model
    space = load_space(work.storage, version.method, version.space_folder)
    with tempfile.TemporaryDirectory(dir=work.out) as folder:
        classifier_of(work, version).save(Path(folder), version.method, space)
        # Weights hardly shrink, so the archive is not compressed.
        archive = shutil.make_archive(str(work.out / f"model-{version.version}"), "tar", folder)
    return pb.JobOutput(file=Path(archive).name)


def classifier_of(work: Work, version: pb.ModelVersion, *, corrected: bool = True) -> Classifier:
    services, manifest = _services(work), work.manifest()
    classifier = replace(
        classifier_for(services, manifest.project, version),
        layouts=layouts_of(manifest.imports),
        briefing=briefing_of(manifest.project),
        policy=policy_of(manifest),
    )
    return with_corrections(services, work.job.project, classifier) if corrected else classifier


@contextmanager
def giving_up_on_sources(work: Work) -> Iterator[None]:
    """An outage postpones the job a few times. The cache keeps what was already looked up."""
    try:
        yield
    except UnavailableError as error:
        if work.job.attempt < _ATTEMPTS:
            raise
        raise InvalidInputError(
            f"{error} Try again later, or leave the rule systems out with --model-only."
        ) from None


def _services(work: Work) -> Services:
    return Services(work.settings, work.store, work.storage)
