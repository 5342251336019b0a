"""A finished simulation as a project's status, for the same report."""

from collections.abc import Sequence
from datetime import UTC, datetime

from askless.api import status as api
from askless.api.people import NewAnnotator
from askless.api.projects import NewProject
from askless.domain.findings import Interval
from askless.domain.money import to_units
from askless.domain.states import ProjectState
from askless.learning.method import Pool
from askless.report.findings import with_findings
from askless.simulation.campaign import Campaign


def status_of(
    project: NewProject,
    file_name: str,
    pool: Pool,
    campaign: Campaign,
    history: Sequence[tuple[int, Interval | None]],
) -> api.Status:
    """`history` has, for each round, what was spent before it and the interval that it found."""
    snapshot, now, items = campaign.snapshot, datetime.now(UTC), pool.index.rows.height
    status = api.Status(
        project=project.name,
        state=ProjectState.FINISHED,
        stop_reason=campaign.plan.stop,
        activity=api.describe_stop(campaign.plan.stop),
        budget=project.budget,
        spent=to_units(snapshot.committed),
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
        count = campaign.ledger.filter(**whose).height
        line = api.Purchase(
            source=name,
            noun=noun,
            price=to_units(price),
            count=count,
            total=to_units(price * count),
        )
        status.purchases += [line] if count else []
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
    return with_findings(status, campaign.plan.findings, names, people, [0])
