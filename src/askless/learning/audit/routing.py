"""A method's routing with the audit around it, and the decision to stop."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from askless.domain.findings import Findings
from askless.learning.audit.asking import keeping_pace, still_owed, with_audit
from askless.learning.audit.blinding import for_learner, without_repeats
from askless.learning.audit.measuring import measure
from askless.learning.audit.notes import lags_pool, on_absence, on_plan
from askless.learning.audit.reference import most_trusted
from askless.learning.audit.sample import Sample, read_sample
from askless.learning.audit.state import AuditState
from askless.learning.audit.target import next_test, verdict
from askless.learning.plan import Plan, Ranking, StopReason
from askless.learning.snapshot import Snapshot


def route_with_audit(
    route: Callable[[Snapshot], Plan], ranking: Ranking, snapshot: Snapshot
) -> Plan:
    """`route` is the method's own; `ranking` has the tables of `sample.draw` and `workers`."""
    workers, state = ranking["workers"], AuditState.of(snapshot)
    _note_distrust(workers, state)
    sample = read_sample(ranking, snapshot, state, most_trusted(snapshot.annotators, workers))
    if state.before_import and state.month is None and state.asked <= sample.size:
        # The changed pool's draws share the audit's rows out anew.
        state.asked = min(state.asked, sample.uniform.size)
    outcome = verdict(state.test, sample, snapshot, state) if state.test else None
    if outcome == "failed":
        state.test = None
    learner = for_learner(snapshot, state, still_owed(sample, snapshot, state))
    plan = route(learner)

    if outcome is None and (test := next_test(sample, snapshot, state, learner.committed)):
        state.test, state.attempts = test, state.attempts + 1
    if state.test:
        stop: StopReason | None = "target" if outcome == "passed" else None
        reviews = tuple(task for task in plan.tasks if stop and task.purpose == "review")
        plan = Plan(reviews, stop=stop, findings=plan.findings, memo=learner.memo)
        due = state.test.end
    elif plan.stop:
        sample = _with_stand_in(sample, ranking, snapshot, state)
        due = sample.uniform.size
    else:
        due = keeping_pace(sample, learner, plan)
    wanted_more = bool(plan.tasks or plan.lookups)
    plan = with_audit(without_repeats(plan, snapshot, state), sample, snapshot, state, due)

    if not lags_pool(sample, state):
        state.before_import = None
    measured = measure(sample, snapshot, state, plan.stop == "target")
    state.latest, state.auditors = measured.accuracy, [auditor.id for auditor in sample.auditors]
    waiting = on_absence(sample, snapshot, state, due)
    notes = [*waiting, *on_plan(sample, snapshot, state, plan)]
    return replace(
        plan,
        stop=None if waiting or wanted_more else plan.stop,
        findings=_merged(plan.findings, measured, notes),
        memo=plan.memo | state.memo(),
    )


def _note_distrust(workers: pl.DataFrame, state: AuditState) -> None:
    blocked = workers.drop_nulls(["worker", "blocked"])
    doubted = workers.filter(pl.col("worker").is_null(), ~pl.col("believed"))
    state.blocked = blocked.select("annotator", "worker").rows()
    state.doubted = doubted.select("annotator", pl.col("accuracy").round(2)).rows()


def _with_stand_in(
    sample: Sample, ranking: Ranking, snapshot: Snapshot, state: AuditState
) -> Sample:
    """The audit waits for an absent auditor only while there is other work to do."""
    present = [annotator for annotator in snapshot.annotators if annotator.available]
    stand_ins = most_trusted(present, ranking["workers"])
    if not stand_ins or all(auditor.available for auditor in sample.auditors):
        return sample
    return read_sample(ranking, snapshot, state, stand_ins, sized_by=sample.price)


def _merged(own: Findings, measured: Findings, notes: list[str]) -> Findings:
    update = {name: getattr(measured, name) for name in measured.model_fields_set}
    return own.model_copy(update=update | {"notes": [*own.notes, *measured.notes, *notes]})
