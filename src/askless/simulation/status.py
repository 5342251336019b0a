"""A finished simulation, described as the store describes a project, for the same report."""

import json
import time
from collections.abc import Sequence

import polars as pl

from askless.api.projects import NewProject
from askless.api.status import Status, describe_stop
from askless.api.status_view import status_from
from askless.domain.findings import Interval
from askless.learning.method import Pool
from askless.simulation.campaign import Campaign
from askless.v1 import store_pb2 as pb


def status_of(
    project: NewProject,
    file_name: str,
    pool: Pool,
    campaign: Campaign,
    history: Sequence[tuple[int, Interval | None]],
) -> Status:
    """`history` has, for each round, what was spent before it and the interval that it found."""
    snapshot, now = campaign.snapshot, time.time()
    items = pool.items.select(pl.len()).collect().item()
    status = pb.Status(
        project=pb.Project(
            name=project.name,
            state="finished",
            budget=snapshot.budget,
            options=snapshot.options.model_dump_json(),
            classes=[pb.Class(id=info.id, name=info.name) for info in snapshot.classes],
        ),
        stop_reason=campaign.plan.stop,
        activity=describe_stop(campaign.plan.stop),
        spent=snapshot.committed,
        items=items,
        groups=pool.features.height,
        encoded_groups=pool.features.height,
        round=len(history),
        findings=campaign.plan.findings.model_dump_json(),
        findings_cover_pool=True,
        imports=[pb.Import(name=file_name, items=items, created_at=now)],
    )
    for number, (spent, interval) in enumerate(history, start=1):
        ends = interval.model_dump(include={"low", "high"}) if interval else {}
        status.rounds.add(number=number, created_at=now, spent=spent, **ends)
    for person in snapshot.annotators:
        prices = campaign.ledger.filter(annotator=person.id)["price"]
        annotator = pb.Annotator(
            id=person.id,
            name=person.name,
            price=person.price,
            expert=person.expert,
            external=person.external,
            active=True,
        )
        _add_purchase(status, person.name, "answer", person.price, len(prices))
        status.annotators.add(annotator=annotator, answers=len(prices), spent=int(prices.sum()))
    for system, new in zip(snapshot.rule_systems, project.rule_systems, strict=True):
        prices = campaign.ledger.filter(rule_system=system.id)["price"]
        spec = json.dumps(new.spec.public())
        rules = pb.RuleSystem(id=system.id, name=system.name, price=system.price, spec=spec)
        _add_purchase(status, system.name, "lookup", system.price, len(prices))
        status.rule_systems.add(rule_system=rules, lookups=len(prices), spent=int(prices.sum()))
    return status_from(status)


def _add_purchase(status: pb.Status, source: str, noun: str, price: int, count: int) -> None:
    if count:
        status.purchases.add(
            source=source, noun=noun, price=price, count=count, total=price * count
        )
