"""One round: fit, rank, route. The simulation and the services both call these, and `label`.

They put the audit around a method, which never sees the audit's evidence or its money.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import polars as pl

from askless.domain.findings import CONFUSED_FROM, ClassFinding, Findings
from askless.learning.audit import measuring
from askless.learning.audit.blinding import IS_AUDIT, for_learner
from askless.learning.audit.reference import most_trusted, overrule
from askless.learning.audit.routing import route_with_audit
from askless.learning.audit.sample import Sample, draw, read_sample
from askless.learning.audit.state import MEMO_KEY, AuditState
from askless.learning.conduct import (
    broken_imports,
    import_notes,
    without_broken_imports,
    without_broken_stretches,
)
from askless.learning.labels import label_items
from askless.learning.method import Model, Pool, method_named
from askless.learning.people.standing import WORKERS, estimates, monotony_notes
from askless.learning.plan import Plan, Ranking
from askless.learning.reviews import route_with_reviews
from askless.learning.snapshot import Snapshot


def fit(pool: Pool, snapshot: Snapshot) -> Model:
    return method_named(snapshot.options.method).fit(*_for_method(pool, snapshot))


def rank(model: Model, pool: Pool, snapshot: Snapshot) -> Ranking:
    ranking = method_named(snapshot.options.method).rank(model, *_for_method(pool, snapshot))
    ranking = {"workers": WORKERS.to_frame()} | ranking
    ranking["broken_imports"] = broken_imports(pool, without_audit(snapshot))
    if _is_audited(snapshot):
        auditors = most_trusted(snapshot.annotators, ranking["workers"])
        ranking |= draw(partial(_unaudited, model, pool, snapshot), pool, snapshot, auditors)
    return ranking


def route(ranking: Ranking, snapshot: Snapshot) -> Plan:
    """A plan stops only when it buys nothing and nothing is open: a skip gives money back."""
    methods = partial(method_named(snapshot.options.method).route, ranking)
    own = partial(route_with_reviews, methods, ranking["workers"])
    plan = route_with_audit(own, ranking, snapshot) if "audit" in ranking else own(snapshot)
    busy = plan.tasks or plan.lookups or len(snapshot.open_tasks) or len(snapshot.open_lookups)
    stop = None if busy else plan.stop
    update = {
        "workers": estimates(ranking["workers"]),
        "provisional": stop is None,
        "notes": [
            *plan.findings.notes,
            *monotony_notes(ranking["workers"], snapshot),
            *import_notes(ranking.get("broken_imports", pl.DataFrame()), snapshot),
        ],
    }
    return replace(plan, stop=stop, findings=plan.findings.model_copy(update=update))


def label(
    model: Model,
    pool: Pool,
    snapshot: Snapshot,
    items: pl.Series | None = None,
    alternatives: int = 0,
) -> pl.DataFrame:
    """The delivered labels: `label_items`, overruled by experts' answers and the audit's.

    The snapshot may be newer than the model.
    """
    labels = label_items(model, *_for_method(pool, snapshot), items, alternatives)
    return overrule(labels, snapshot, AuditState.of(snapshot))


def measure(
    model: Model, pool: Pool, snapshot: Snapshot, rule_systems: Collection[int]
) -> Findings:
    """What the audit's answers say of the labels that a model gives with these rule systems."""
    notes = import_notes(broken_imports(pool, without_audit(snapshot)), snapshot)
    if not _is_audited(snapshot):
        return Findings(notes=notes)
    sample = audit_sample(model, pool, snapshot, rule_systems)
    found = measuring.measure(sample, snapshot, AuditState.of(snapshot), on_target=False)
    return found.model_copy(update={"notes": found.notes + notes})


def audit_sample(
    model: Model, pool: Pool, snapshot: Snapshot, rule_systems: Collection[int]
) -> Sample:
    """The audit as it stands, with the labels that a model gives with these rule systems."""
    state = AuditState.of(snapshot)
    auditors = [annotator for annotator in snapshot.annotators if annotator.id in state.auditors]
    auditors = auditors or most_trusted(snapshot.annotators, WORKERS.to_frame())
    labels = partial(_unaudited, model, pool, snapshot.with_only(rule_systems))
    return read_sample(draw(labels, pool, snapshot, auditors), snapshot, state, auditors)


def count_classes(model: Model, pool: Pool, snapshot: Snapshot) -> list[ClassFinding]:
    """The rows that each class has among the delivered labels."""
    labels = label(model, pool, snapshot, alternatives=1)
    rows = dict(labels.group_by("class_id").len().iter_rows())
    answered = without_audit(snapshot).answers
    answers = dict(answered.group_by("class_id").agg(pl.n_unique("item")).iter_rows())
    doubts = labels.filter(pl.col("source") != "person").group_by("class_id", "label_1")
    rivals: dict[int, int] = {}
    for own, rival, share in doubts.agg(pl.sum("confidence_1")).sort("confidence_1").iter_rows():
        if share > CONFUSED_FROM * rows[own]:
            rivals[own] = rival
    return [
        ClassFinding(
            class_id=info.id,
            answers=answers.get(info.id, 0),
            rows=rows.get(info.id, 0),
            confused_with=rivals.get(info.id),
        )
        for info in snapshot.classes
    ]


def without_audit(snapshot: Snapshot) -> Snapshot:
    """What a method, or a model, may be shown."""
    return for_learner(snapshot, AuditState.of(snapshot)) if _is_audited(snapshot) else snapshot


def _for_method(pool: Pool, snapshot: Snapshot) -> tuple[Pool, Snapshot]:
    blind = without_audit(snapshot)
    return without_broken_imports(pool, blind), without_broken_stretches(pool, blind)


def _unaudited(model: Model, pool: Pool, snapshot: Snapshot, items: pl.Series) -> pl.DataFrame:
    """The labels that the items would be delivered with, had the audit asked nothing."""
    pool, blind = _for_method(pool, snapshot)
    return overrule(label_items(model, pool, blind, items), blind, AuditState.of(snapshot))


def _is_audited(snapshot: Snapshot) -> bool:
    return (
        snapshot.options.audit != 0
        or MEMO_KEY in snapshot.memo
        or snapshot.answers.select(IS_AUDIT.any()).item()
    )
