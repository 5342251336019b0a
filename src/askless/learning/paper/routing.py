"""From a ranked batch to tasks and lookups, as far as the money goes."""

from dataclasses import replace

import polars as pl

from askless.domain.findings import Findings
from askless.errors import InvalidInputError
from askless.learning.paper.progress import (
    Progress,
    needs_first_rows,
    needs_people,
    next_batch_size,
    rule_system_of,
)
from askless.learning.plan import Plan, PlannedLookup, PlannedTask, Purpose, Ranking
from askless.learning.snapshot import Annotator, RuleSystem, Snapshot


def route(ranking: Ranking, snapshot: Snapshot) -> Plan:
    if snapshot.options.paper.scenario == "full-wsa" and not snapshot.rule_systems:
        raise InvalidInputError(
            "The scenario full-wsa needs a rule system. Attach one, or choose full-human."
        )
    if "follow_ups" in ranking:
        plan = _follow_up(ranking["follow_ups"], snapshot)
    elif "batch" in ranking:
        plan = _start_batch(ranking["batch"], snapshot)
    else:
        plan = Plan()
    return replace(plan, memo=plan.memo or snapshot.memo, findings=Findings(notes=_notes(snapshot)))


def _start_batch(batch: pl.DataFrame, snapshot: Snapshot) -> Plan:
    if next_batch_size(snapshot) == 0:
        return Plan(stop="last_batch")
    if batch.is_empty():
        return Plan(stop=None if _awaits_annotator(snapshot) else "pool_used_up")
    system = _paid_rule_system(snapshot)
    purpose: Purpose = "random" if needs_first_rows(snapshot) else "learn"
    money, tasks, lookups, taken, accepted = snapshot.money_left, [], [], [], []
    for item, shareable, looked_up, accept in batch.iter_rows():
        # The annotator model sees the text alone, so a rejected row need not wait for its lookup.
        person = None if accept else _person_for(item, shareable, snapshot)
        if person is None and not accept:
            break
        look_up = None if looked_up else system
        money -= sum(source.price for source in (person, look_up) if source)
        if money < 0:
            break
        taken.append(item)
        if look_up:
            lookups.append(PlannedLookup(item, look_up.id))
        if person:
            tasks.append(PlannedTask(item, person.id, purpose))
        else:
            accepted.append(item)
    if not taken:
        return Plan(stop="budget" if money < 0 else None)
    before = Progress.of(snapshot)
    progress = Progress(
        chosen=before.chosen + len(taken),
        accepted=before.accepted + accepted,
        batch=taken,
        may_follow_up=needs_people(snapshot),
    )
    return Plan(tuple(tasks), tuple(lookups), memo=progress.memo())


def _follow_up(rows: pl.DataFrame, snapshot: Snapshot) -> Plan:
    if not any(annotator.available for annotator in snapshot.annotators):
        return Plan()
    money, tasks = snapshot.money_left, []
    for item, shareable in rows.iter_rows():
        person = _person_for(item, shareable, snapshot)
        if person and person.price <= money:
            money -= person.price
            tasks.append(PlannedTask(item, person.id))
    return Plan(tuple(tasks), memo=replace(Progress.of(snapshot), may_follow_up=False).memo())


def _person_for(item: int, shareable: bool, snapshot: Snapshot) -> Annotator | None:
    """The paper's people never err, so the cheapest who may see the item will do."""
    able = [a for a in snapshot.annotators if a.available and (shareable or not a.external)]
    lowest = min((a.price for a in able), default=0)
    cheapest = sorted((a for a in able if a.price == lowest), key=lambda a: a.id)
    return cheapest[item % len(cheapest)] if cheapest else None


def _paid_rule_system(snapshot: Snapshot) -> RuleSystem | None:
    """The rule system in which this batch must be looked up."""
    system = rule_system_of(snapshot)
    # Only the annotator model has a use for the rule system's opinion of the first rows.
    unused = snapshot.options.paper.scenario == "full-wsa" and needs_first_rows(snapshot)
    return None if system is None or system.covers_pool or unused else system


def _awaits_annotator(snapshot: Snapshot) -> bool:
    """Whether rows may be left that only an absent annotator could take."""
    present = [annotator.available for annotator in snapshot.annotators if not annotator.external]
    nobody_in_house = bool(present) and not any(present)
    return needs_people(snapshot) and (nobody_in_house or not snapshot.annotators)


def _notes(snapshot: Snapshot) -> list[str]:
    if snapshot.options.paper.scenario == "full-human":
        return []
    system = rule_system_of(snapshot)
    if system is None:
        return ["There is no rule system, so people label every chosen row."]
    if len(snapshot.rule_systems) > 1:
        return [f"The paper's method uses one rule system: {system.name}."]
    return []
