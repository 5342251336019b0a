"""Routing: take the ranked offers by value for money, as far as the batch and the budget allow."""

import math

import polars as pl

from askless.domain.findings import ClassFinding, Findings, ImportFinding
from askless.learning.default.constants import NEGLIGIBLE_GAIN
from askless.learning.plan import Plan, PlannedLookup, PlannedTask, Ranking, StopReason
from askless.learning.snapshot import Snapshot

LOOKUPS_FOR_A_TASK = 10


def route(ranking: Ranking, snapshot: Snapshot) -> Plan:
    offers = _offers(ranking, snapshot)
    worthwhile = offers.filter(pl.col("gain") > NEGLIGIBLE_GAIN)
    tasks, lookups = _take(worthwhile, offers.filter(pl.col("gain").is_null()), snapshot)
    findings = Findings(
        classes=[ClassFinding(**line) for line in ranking["classes"].iter_rows(named=True)],
        imports=[ImportFinding(**line) for line in ranking["imports"].iter_rows(named=True)],
    )
    stop = None if tasks or lookups else _why_nothing(ranking, snapshot, worthwhile)
    return Plan(tuple(tasks), tuple(lookups), stop, findings)


def _offers(ranking: Ranking, snapshot: Snapshot) -> pl.DataFrame:
    """Best first. The snapshot may be newer than the ranking, so it has the last word."""
    present = [annotator for annotator in snapshot.annotators if annotator.available]
    tasks = _priced(ranking["tasks"], "annotator", {a.id: a.price for a in present})
    tasks = tasks.join(snapshot.open_tasks, on="item", how="anti", maintain_order="left")
    answered = pl.col("item").is_in(snapshot.answers["item"].implode())
    tasks = tasks.filter(~answered | (pl.col("purpose") != "learn"))
    lookups = _priced(
        ranking["lookups"], "rule_system", {s.id: s.price for s in snapshot.rule_systems}
    )
    for known in (snapshot.lookups, snapshot.open_lookups):
        lookups = lookups.join(known, on=["item", "rule_system"], how="anti", maintain_order="left")
    offers = pl.concat([lookups, tasks], how="diagonal")
    for_the_money = pl.col("gain") / pl.col("price").clip(lower_bound=1)
    return offers.sort(for_the_money, descending=True, maintain_order=True)


def _priced(offers: pl.DataFrame, seller: str, prices: dict[int, int]) -> pl.DataFrame:
    price = pl.col(seller).replace_strict(prices, default=None, return_dtype=pl.Int64)
    return offers.with_columns(price=price).drop_nulls("price")


def _take(
    offers: pl.DataFrame, companions: pl.DataFrame, snapshot: Snapshot
) -> tuple[list[PlannedTask], list[PlannedLookup]]:
    """A round ends with a full batch of tasks, or of lookups once people have a little to do."""
    tasks: list[PlannedTask] = []
    lookups: list[PlannedLookup] = []
    money, batch = snapshot.money_left, snapshot.options.batch_size
    groups: set[int] = set()
    # Free lookups take nothing from people's money, and so must not thin out their work.
    least_tasks = batch / 8 if any(system.price for system in snapshot.rule_systems) else batch
    for offer in offers.iter_rows(named=True):
        enough_lookups = len(lookups) >= LOOKUPS_FOR_A_TASK * batch
        if len(tasks) >= batch or (enough_lookups and len(tasks) >= least_tasks):
            break
        # What one source says about a group may spare the next one's price.
        waits = offer["group"] in groups and offer["gain"] < math.inf
        if offer["price"] > money or waits or (enough_lookups and offer["annotator"] is None):
            continue
        money -= offer["price"]
        groups.add(offer["group"])
        if offer["annotator"] is None:
            lookups.append(PlannedLookup(offer["item"], offer["rule_system"]))
            continue
        tasks.append(PlannedTask(offer["item"], offer["annotator"], offer["purpose"]))
        for system, price in companions.filter(item=offer["item"])["rule_system", "price"].rows():
            if price <= money:
                money -= price
                lookups.append(PlannedLookup(offer["item"], system))
    return tasks, list(dict.fromkeys(lookups))


def _why_nothing(
    ranking: Ranking, snapshot: Snapshot, worthwhile: pl.DataFrame
) -> StopReason | None:
    prices = [annotator.price for annotator in snapshot.annotators if annotator.available]
    if worthwhile.height or snapshot.money_left < min(prices, default=1):
        return "budget"
    waiting = snapshot.open_tasks.height or snapshot.open_lookups.height
    if waiting or ranking["pool"]["unencoded"].item() or not prices:
        return None
    if ranking["tasks"].height or snapshot.new_from:
        return "no_gain"
    return None if ranking["pool"]["askable"].item() else "pool_used_up"  # nobody may be asked
