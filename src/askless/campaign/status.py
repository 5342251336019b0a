"""A campaign in one process as a project's status, for the same report."""

from datetime import UTC, datetime

import polars as pl

from askless.api import status as api
from askless.api.people import NewAnnotator
from askless.api.projects import ModelVersion, NewProject
from askless.campaign import rounds
from askless.domain.findings import Interval
from askless.domain.money import to_units
from askless.domain.states import ProjectState
from askless.learning import cycle
from askless.learning.method import Pool
from askless.learning.snapshot import IS_ANSWER
from askless.report.findings import with_findings

# For each round, what was spent before it and the interval that it found.
History = list[tuple[int, Interval | None]]


def status_of(
    project: NewProject,
    file_name: str,
    pool: Pool,
    latest: rounds.Round,
    ledger: pl.DataFrame,
    history: History,
) -> api.Status:
    """`ledger` has `rounds.CHARGES`."""
    stop = latest.plan.stop
    snapshot, now, items = latest.snapshot, datetime.now(UTC), pool.index.rows.height
    learned = cycle.without_audit(snapshot)
    model = ModelVersion(
        version=max(len(history), 1),
        created_at=now,
        method=project.options.method,
        sequence=rounds.next_sequence(snapshot),
        answers=len(learned.answers.filter(IS_ANSWER)),
        lookups=len(learned.lookups),
        pinned=False,
    )
    status = api.Status(
        model=model,
        accuracy_version=model.version,
        project=project.name,
        state=ProjectState.FINISHED if stop else ProjectState.PAUSED,
        stop_reason=stop,
        activity=api.describe_stop(stop) if stop else "Waiting for answers.",
        budget=project.budget,
        spent=to_units(rounds.spent(snapshot)),
        target_accuracy=project.options.target_accuracy,
        items=items,
        groups=pool.features.height,
        round=len(history),
        imports=[api.ImportStatus(id=1, name=file_name, items=items, created_at=now)],
    )
    for number, (spent, interval) in enumerate(history, start=1):
        ends = dict(interval) if interval else {"low": None, "high": None}
        status.rounds.append(
            api.RoundStatus(number=number, created_at=now, spent=to_units(spent), **ends)
        )

    def bought(name: str, noun: str, price: int, **whose: int) -> api.Purchase:
        charges = ledger.filter(**whose)
        line = api.Purchase(
            source=name,
            noun=noun,
            price=to_units(price),
            count=len(charges),
            total=to_units(int(charges["price"].sum())),
        )
        status.purchases += [line] if line.count else []
        return line

    for person in snapshot.annotators:
        line = bought(person.name, "answer", person.price, annotator=person.id)
        own = NewAnnotator(name="simulated", expert=person.expert, external=person.external)
        facts = dict(own, name=person.name, price=line.price, active=True, away=False)
        status.annotators.append(api.AnnotatorStatus(**facts, answers=line.count, spent=line.total))
    for system, new in zip(snapshot.rule_systems, project.rule_systems, strict=True):
        line = bought(system.name, "lookup", system.price, rule_system=system.id)
        facts = {
            "id": system.id,
            "name": system.name,
            "price": line.price,
            "spec": new.spec.public(),
        }
        status.rule_systems.append(
            api.RuleSystemStatus(**facts, lookups=line.count, spent=line.total)
        )
    names = {info.id: info.name for info in snapshot.classes}
    people = [person.id for person in snapshot.annotators]
    return with_findings(status, latest.plan.findings, names, people, [0])
