"""Scoring as a running service."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from askless.loading.learning import drop_expired
from askless.runtime.background import repeating
from askless.runtime.jobs.workers import working
from askless.runtime.rpc.clients import store_client
from askless.runtime.rpc.server import Handler, serving
from askless.runtime.settings import Settings
from askless.runtime.storage import open_storage
from askless.v1 import scoring_pb2
from askless_scoring import (
    evaluating,
    exports,
    file_predictions,
    monitoring,
    ranking,
    reviews,
    search,
)
from askless_scoring.labellers import Services
from askless_scoring.predictions import Predictor

SCORING = scoring_pb2.DESCRIPTOR.services_by_name["Scoring"]

_THREADS = 512  # A prediction holds one while it waits for a slow rule system.

HANDLERS = {
    "rank": ranking.rank,
    **exports.HANDLERS,
    **evaluating.HANDLERS,
    "review": reviews.select_for_review,
    "bundle": file_predictions.export_model,
    "predict": file_predictions.predict_file,
    "watch": monitoring.watch_import,
}


@contextmanager
def run(settings: Settings) -> Iterator[None]:
    storage, store = open_storage(settings), store_client(settings)
    predictor = Predictor(Services(settings, store, storage))
    methods: dict[str, Handler] = {
        "Predict": predictor.predict,
        "SearchItems": partial(search.search_items, store, storage),
    }
    with (
        serving(settings, settings.listen or settings.scoring_address, SCORING, methods, _THREADS),
        working(settings, HANDLERS),
        repeating(drop_expired, 60),
        predictor.running(),
    ):
        yield
