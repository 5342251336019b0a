"""Live predictions. An item that was predicted before costs one lookup in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from threading import Thread
from typing import NamedTuple, cast

import polars as pl
from pydantic_core import to_json

from askless.api.predictions import Item, PredictRequest
from askless.domain.groups import LONG_NUMBER
from askless.errors import AsklessError
from askless.files.fields import pushed_layout
from askless.learning import decay
from askless.learning.classifier import Classifier
from askless.learning.conduct import Doubt
from askless.learning.consulting import NOT_NEEDED, judge_alone
from askless.learning.method import Model
from askless.runtime.background import repeating
from askless.v1 import scoring_pb2
from askless.v1 import store_pb2 as pb
from askless_scoring.labellers import Services
from askless_scoring.monitoring import Meters
from askless_scoring.served import Remembered, Served, Versions

_REPORT_SECONDS = 2
_ITEM = {"id": pl.String, "text": pl.String, "amount": pl.Float64, "date": pl.Date}


class _Worked(NamedTuple):
    predictions: list[Remembered]
    keys: list[int | None]  # under which each holds for later items, if it does
    warnings: list[str]
    doubts: dict[int, Doubt]


class Predictor:
    def __init__(self, services: Services) -> None:
        self._services, self._versions, self._meters = services, Versions(services), Meters()

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            repeating(self._versions.drop_expired, 60),
            repeating(self._meters.report, _REPORT_SECONDS),
        ):
            Thread(target=self._warm_up, daemon=True).start()
            yield

    def predict(self, call: scoring_pb2.PredictRequest) -> pb.Document:
        request = PredictRequest.model_validate_json(call.body)
        served, classifier = self._versions.get(call.project, request.model_version, call.epoch)
        found, warnings = self._predictions(served, classifier, request)
        self._meters.count(served.meter, [one.observation for one in found])
        predictions = ",".join(
            f'{{"id":{to_json(item.id).decode()},{one.json}'
            for item, one in zip(request.items, found, strict=True)
        )
        rest = to_json({"model_version": served.version.version, "warnings": warnings}).decode()
        return pb.Document(json=f'{{"predictions":[{predictions}],{rest[1:]}')

    def _predictions(
        self, served: Served, classifier: Classifier, request: PredictRequest
    ) -> tuple[list[Remembered], list[str]]:
        # A rule system that is in doubt, or is due to be checked, has to be asked afresh.
        is_watched = any(rules.doubt.level or rules.checks.is_due for rules in classifier.rules)
        found: list[Remembered | None] = [None] * len(request.items)
        if not request.explain and (request.model_only or not is_watched):
            key, recall = partial(_key, classifier.model, request), served.predictions.get
            with served.lock:
                found = [recall(key(i, True)) or recall(key(i, False)) for i in request.items]
        new = [place for place, one in enumerate(found) if one is None]
        if not new:
            return cast(list[Remembered], found), []

        worked = None
        if len(new) < len(found):
            # The new items alone are no fair sample by which to judge a rule system.
            lenient = [replace(rules, judge=judge_alone) for rules in classifier.rules]
            items = [request.items[place] for place in new]
            worked = _work(replace(classifier, rules=lenient), request, items)
            if any(doubt.level for doubt in worked.doubts.values()):
                doubts = {rules: Doubt(doubt.level) for rules, doubt in worked.doubts.items()}
                classifier, new, worked = classifier.doubting(doubts), list(range(len(found))), None
        worked = worked or _work(classifier, request, request.items)
        if any(worked.doubts.get(r.system.id, r.doubt) != r.doubt for r in classifier.rules):
            self._versions.read_again()
        with served.lock:
            for place, one, own in zip(new, worked.predictions, worked.keys, strict=True):
                found[place] = one
                if own is not None:
                    served.predictions[own] = one
        return cast(list[Remembered], found), worked.warnings

    def _warm_up(self) -> None:
        """Load the latest model and its encoder before the first prediction asks for them."""
        with suppress(AsklessError, OSError):  # That prediction will report what is wrong.
            latest = self._services.store.GetLatestFitted(pb.Empty())
            request = PredictRequest(items=[Item(text="up")], model_only=True)
            _work(self._versions.get(latest.name, None, "")[1], request, request.items)


def _key(model: Model, request: PredictRequest, item: Item, any_numbers: bool) -> int:
    """A hash of all that a prediction depends on, unless a remote rule system is asked."""
    text = LONG_NUMBER.sub("00", item.text) if any_numbers else item.text
    amount = item.amount is None or model.amount_key(item.amount)
    asked = request.model_only, request.alternatives, any_numbers
    return hash((asked, text, amount, *item.columns.items()))


def _work(whole: Classifier, request: PredictRequest, items: Sequence[Item]) -> _Worked:
    classifier = whole.alone() if request.model_only else whole
    own = pl.DataFrame({name: [getattr(item, name) for item in items] for name in _ITEM}, _ITEM)
    names = sorted({name for item in items for name in item.columns} - {"text"})
    columns = (pl.Series(name, [i.columns.get(name) for i in items], pl.String) for name in names)
    original = pl.DataFrame([own["text"], *columns])
    rows = classifier.rows(own, original, pushed_layout(original.columns))
    evidence, warnings, doubts = classifier.consult(rows)
    decided = classifier.decide(evidence, request.alternatives)
    predictions = classifier.describe(
        evidence, decided, request.alternatives, explained=request.explain
    )
    seen = decay.observe(whole, evidence, decided, model_only=request.model_only)

    lasting = pl.repeat(not request.explain, len(items), eager=True)
    for rules in classifier.rules:
        if doubts[rules.system.id].level:
            lasting &= False
        elif rules.spec.is_remote:
            lasting &= evidence[rules.silence].eq_missing(NOT_NEEDED)
    reach = zip(
        items, lasting.to_list(), classifier.ignores_numbers(evidence).to_list(), strict=True
    )
    keys = [
        _key(whole.model, request, item, wide) if lasts else None for item, lasts, wide in reach
    ]
    texts = (to_json(prediction).decode()[1:] for prediction in predictions)
    return _Worked(list(map(Remembered, texts, seen.rows())), keys, warnings, doubts)
