"""One round: fit, rank, route. The simulation and the services both call these three."""

from askless.learning.method import Model, Pool, method_named
from askless.learning.plan import Plan, Ranking
from askless.learning.snapshot import Snapshot


def fit(pool: Pool, snapshot: Snapshot) -> Model:
    return method_named(snapshot.options.method).fit(pool, snapshot)


def rank(model: Model, pool: Pool, snapshot: Snapshot) -> Ranking:
    return method_named(snapshot.options.method).rank(model, pool, snapshot)


def route(ranking: Ranking, snapshot: Snapshot) -> Plan:
    return method_named(snapshot.options.method).route(ranking, snapshot)
