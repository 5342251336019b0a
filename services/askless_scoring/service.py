"""Scoring as a running service."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import Thread

from askless.loading.learning import drop_expired
from askless.runtime.background import repeating
from askless.runtime.jobs.workers import working
from askless.runtime.rpc.clients import store_client
from askless.runtime.rpc.server import Handler, serving
from askless.runtime.settings import Settings
from askless.runtime.storage import open_storage
from askless.v1 import scoring_pb2
from askless_scoring import exports, predictions, ranking, reviews, search

SCORING = scoring_pb2.DESCRIPTOR.services_by_name["Scoring"]

HANDLERS = {
    "rank": ranking.rank,
    "export": exports.export_labels,
    "measure": exports.measure_labels,
    "rule_errors": exports.export_rule_errors,
    "review": reviews.select_for_review,
    "bundle": predictions.export_model,
    "predict": predictions.predict_file,
}


@contextmanager
def run(settings: Settings) -> Iterator[None]:
    storage, store = open_storage(settings), store_client(settings)
    methods: dict[str, Handler] = {
        "Predict": partial(predictions.predict, store, storage),
        "SearchItems": partial(search.search_items, store, storage),
    }
    with (
        serving(settings, settings.listen or settings.scoring_address, SCORING, methods),
        working(settings, HANDLERS),
        repeating(drop_expired, 60),
    ):
        Thread(target=predictions.warm_up, args=(store, storage), daemon=True).start()
        yield
