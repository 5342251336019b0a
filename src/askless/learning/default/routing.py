"""Routing: take the ranked offers by value for money, as far as the batch and the budget allow."""

import polars as pl

from askless.findings import ClassFinding, Findings, ImportFinding
from askless.learning.plan import Plan, PlannedLookup, PlannedTask, Ranking, StopReason
from askless.learning.snapshot import Snapshot

NEGLIGIBLE_GAIN = 1e-3  # in rows put right


def route(ranking: Ranking, snapshot: Snapshot) -> Plan:
    offers = _offers(ranking, snapshot)
    worthwhile = offers.filter(pl.col("gain") > NEGLIGIBLE_GAIN)
    tasks, lookups = _take(worthwhile, snapshot)
    findings = Findings(
        classes=[ClassFinding(**line) for line in ranking["classes"].iter_rows(named=True)],
        imports=[ImportFinding(**line) for line in ranking["imports"].iter_rows(named=True)],
    )
    stop = None if tasks or lookups else _why_nothing(ranking, snapshot, offers, worthwhile)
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
    offers: pl.DataFrame, snapshot: Snapshot
) -> tuple[list[PlannedTask], list[PlannedLookup]]:
    tasks: list[PlannedTask] = []
    lookups: list[PlannedLookup] = []
    money, batch = snapshot.money_left, snapshot.options.batch_size
    groups: set[int] = set()
    for offer in offers.iter_rows(named=True):
        if len(tasks) >= batch or (len(lookups) >= 10 * batch and len(tasks) >= batch // 8):
            break
        # What one source says about a group may spare the next one's price.
        if offer["price"] > money or (offer["group"] in groups and offer["gain"] < float("inf")):
            continue
        if offer["annotator"] is not None:
            tasks.append(PlannedTask(offer["item"], offer["annotator"], offer["purpose"]))
        elif len(lookups) < 10 * batch:
            lookups.append(PlannedLookup(offer["item"], offer["rule_system"]))
        else:
            continue
        money -= offer["price"]
        groups.add(offer["group"])
    return tasks, lookups


def _why_nothing(
    ranking: Ranking, snapshot: Snapshot, offers: pl.DataFrame, worthwhile: pl.DataFrame
) -> StopReason | None:
    prices = [annotator.price for annotator in snapshot.annotators if annotator.available]
    if worthwhile.height or snapshot.money_left < min(prices, default=1):
        return "budget"
    waiting = snapshot.open_tasks.height or snapshot.open_lookups.height
    if waiting or ranking["pool"]["unencoded"].item() or not prices:
        return None
    return "no_gain" if ranking["tasks"].height else "pool_used_up"
