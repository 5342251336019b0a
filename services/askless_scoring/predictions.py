"""Labelling rows that are not in the pool: live, from a file, or later from an exported model."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from askless.api.predictions import Predictions
from askless.errors import AsklessError, InvalidInputError, UnavailableError
from askless.files.fields import pushed_layout
from askless.files.options import ReadOptions
from askless.learning.classifier import Classifier, Rules
from askless.loading.catalog import class_names, code_spec, consulted_rules, fetch_spec
from askless.loading.evidence import to_rule_system
from askless.loading.learning import load_model, load_space
from askless.loading.rows import (
    codes_from_messages,
    columns_from_messages,
    layouts_of,
    rows_from_messages,
    rows_to_messages,
)
from askless.runtime.jobs.runner import Work
from askless.runtime.rpc.clients import rules_client
from askless.runtime.storage import Storage
from askless.v1 import rules_pb2, scoring_pb2
from askless.v1 import store_pb2 as pb
from askless.v1.store_pb2_grpc import StoreStub
from askless_scoring.watching import judge

_ROWS_A_CALL = 200
_ATTEMPTS = 4


def predict(store: StoreStub, storage: Storage, request: scoring_pb2.PredictRequest) -> pb.Document:
    project = request.project
    by_id = {rules.id: rules for rules in project.rule_systems}

    def given(said: rules_pb2.RuleCodes) -> Rules:
        rules = by_id[said.rule_system]
        return Rules(
            to_rule_system(rules),
            code_spec(rules),
            lambda _: codes_from_messages(said.codes),
            partial(judge, store, project.name, rules),
        )

    model = load_model(storage, project.model)
    classifier = Classifier(model, class_names(project), list(map(given, request.rules)))
    items = rows_from_messages(request.rows)
    names = sorted({name for row in request.rows for name in row.columns} - {"text"})
    original = pl.DataFrame([items["text"], *columns_from_messages(request.rows, names)])
    layout = pushed_layout(original.columns)
    evidence, warnings = classifier.consult(classifier.rows(items, original, layout))
    predictions = classifier.predict_rows(evidence, request.alternatives)
    for row, prediction in zip(request.rows, predictions, strict=True):
        prediction.id = row.id or None
    reply = Predictions(
        predictions=predictions, model_version=project.model.version, warnings=warnings
    )
    return pb.Document(json=reply.model_dump_json())


def warm_up(store: StoreStub, storage: Storage) -> None:
    """Load the latest model and its encoder before the first prediction asks for them."""
    with suppress(AsklessError, OSError):  # That prediction will report what is wrong.
        latest = store.GetLatestFitted(pb.Empty())
        predict(
            store, storage, scoring_pb2.PredictRequest(project=latest, rows=[pb.Row(text="up")])
        )


def predict_file(work: Work) -> pb.JobOutput:
    params = work.params
    classifier = _classifier(work)
    (upload,) = params.uploads
    file = f"predictions.{params.format}"
    summary = (classifier.alone() if params.model_only else classifier).label_file(
        work.upload(upload),
        ReadOptions.model_validate_json(params.read_options),
        work.out / file,
        name=upload.name,
    )
    return pb.JobOutput(file=file, result=summary.model_dump_json())


def export_model(work: Work) -> pb.JobOutput:
    version = work.params.model
    space = load_space(work.storage, version.method, version.space_folder)
    with tempfile.TemporaryDirectory(dir=work.out) as folder:
        _classifier(work).save(Path(folder), version.method, space)
        # Weights hardly shrink, so the archive is not compressed.
        archive = shutil.make_archive(str(work.out / f"model-{version.version}"), "tar", folder)
    return pb.JobOutput(file=Path(archive).name)


def _classifier(work: Work) -> Classifier:
    manifest, model = work.manifest(), load_model(work.storage, work.params.model)
    names, rules = class_names(manifest.project), list(_rules(work, manifest.project))
    return Classifier(model, names, rules, layouts=layouts_of(manifest.imports))


def _rules(work: Work, project: pb.Catalog) -> Iterator[Rules]:
    for rules in consulted_rules(project, work.params.model):
        spec = fetch_spec(work.store, project.name, rules.id)
        if spec.is_remote:
            watch = partial(judge, work.store, project.name, rules)
            yield Rules(to_rule_system(rules), spec, _RemoteCodes(work, rules), watch)
        else:  # A file's own column says nothing about that of other rows.
            yield Rules.called_directly(to_rule_system(rules), spec)


class _RemoteCodes:
    """Asks through the rules service, which has the cache and the way to the bank's network."""

    def __init__(self, work: Work, rules: pb.RuleSystem) -> None:
        self.work, self.rules = work, rules

    def __call__(self, rows: pl.DataFrame) -> pl.Series:
        client = rules_client(self.work.settings)
        codes: list[pb.Code] = []
        for batch in rows.iter_slices(_ROWS_A_CALL):
            request = rules_pb2.LookUpRequest(
                project=self.work.job.project,
                rule_system=self.rules.id,
                revision=self.rules.revision,
                rows=rows_to_messages(batch),
                suspended=self.rules.suspended,
            )
            try:
                codes += client.LookUp(request).codes
            except UnavailableError as error:
                if self.work.job.attempt < _ATTEMPTS:
                    raise  # The cache keeps what was already looked up.
                raise InvalidInputError(
                    f"{self.rules.name!r} could not be asked: {error} "
                    "Try again later, or leave it out with --model-only."
                ) from None
        return codes_from_messages(codes)
