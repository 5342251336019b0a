"""One round: fit, rank, route. The simulation and the services both call these, and `label`.

They put the audit around a method, which never sees the audit's evidence or its money.
"""

from dataclasses import replace
from functools import partial

import polars as pl

from askless.learning.audit.blinding import IS_AUDIT, for_learner
from askless.learning.audit.reference import overrule
from askless.learning.audit.routing import route_with_audit
from askless.learning.audit.sample import draw
from askless.learning.audit.state import MEMO_KEY, AuditState
from askless.learning.method import Model, Pool, method_named
from askless.learning.people.standing import WORKERS, estimates, monotony_notes
from askless.learning.plan import Plan, Ranking
from askless.learning.snapshot import Snapshot


def fit(pool: Pool, snapshot: Snapshot) -> Model:
    return method_named(snapshot.options.method).fit(pool, without_audit(snapshot))


def rank(model: Model, pool: Pool, snapshot: Snapshot) -> Ranking:
    ranking = method_named(snapshot.options.method).rank(model, pool, without_audit(snapshot))
    ranking = {"workers": WORKERS.to_frame()} | ranking
    if _is_audited(snapshot):
        ranking |= draw(model, pool, snapshot, ranking["workers"])
    return ranking


def route(ranking: Ranking, snapshot: Snapshot) -> Plan:
    """A plan stops only when it buys nothing and nothing is open: a skip gives money back."""
    own = partial(method_named(snapshot.options.method).route, ranking)
    plan = route_with_audit(own, ranking, snapshot) if "audit" in ranking else own(snapshot)
    busy = plan.tasks or plan.lookups or len(snapshot.open_tasks) or len(snapshot.open_lookups)
    stop = None if busy else plan.stop
    update = {
        "workers": estimates(ranking["workers"]),
        "provisional": stop is None,
        "notes": [*plan.findings.notes, *monotony_notes(ranking["workers"], snapshot)],
    }
    return replace(plan, stop=stop, findings=plan.findings.model_copy(update=update))


def label(model: Model, pool: Pool, snapshot: Snapshot) -> pl.LazyFrame:
    """The delivered labels: `Model.label`, overruled by experts' answers and the audit's.

    The snapshot may be newer than the model.
    """
    labels = model.label(pool, without_audit(snapshot))
    return overrule(labels, snapshot, AuditState.of(snapshot))


def without_audit(snapshot: Snapshot) -> Snapshot:
    """What a method, or a model, may be shown."""
    return for_learner(snapshot, AuditState.of(snapshot)) if _is_audited(snapshot) else snapshot


def _is_audited(snapshot: Snapshot) -> bool:
    return (
        snapshot.options.audit != 0
        or MEMO_KEY in snapshot.memo
        or snapshot.answers.select(IS_AUDIT.any()).item()
    )
