"""The audit's rows in the orders of their draws, and what is known of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from askless.domain.money import UNIT
from askless.learning.audit import drawing
from askless.learning.audit.blinding import IS_AUDIT, LOOKUP, marked
from askless.learning.audit.reference import last_words
from askless.learning.audit.sizing import audit_rows, period_rows
from askless.learning.audit.state import AuditState
from askless.learning.item_index import ItemIndex
from askless.learning.method import Pool
from askless.learning.plan import Ranking
from askless.learning.snapshot import IS_IMPORTED, Annotator, RuleSystem, Snapshot

# With its tests of a target, an audit may grow to this many times its size.
GROWTH_FOR_TESTS = 2
# Uniform rows for each draw by money, by what the project buys accuracy for. At three, most of
# those draws are rows that the audit asks about anyway.
MONEY_STEP = {"rows": 3, "money": 1}


@dataclass(frozen=True)
class Draw:
    """Some rows in the order in which they were drawn, and the whole that they stand for."""

    rows: pl.DataFrame
    size: int  # how many of them the audit is to reach
    weight: pl.Expr  # what a row adds to the whole
    total: float
    trusted: float  # the part that was imported with experts' answers, and is not drawn from


@dataclass(frozen=True)
class Sample:
    """The rows of each draw have `item`, `shareable`, `money`, `newest` (it is in the newest
    period), `position` (in the uniform draw), `label` (as it would be without the audit), `truth`,
    `kind` and `annotator` (of the answer that stands), `settled` (nothing more will be learned of
    the row), `open` (a task asks about it), `awaited` (that task's answer will settle it), and for
    each rule system its column and `known(system)`.
    """

    uniform: Draw
    by_money: Draw
    newest: Draw
    overruled: pl.DataFrame  # all rows that are delivered with an audit's or an expert's class
    auditors: list[Annotator]
    size: int  # the rows that the audit is to ask about, all draws together
    price: int  # of a row, with its lookups
    currency: str | None
    money_rows: int
    money_step: int
    period: tuple[date | None, date | None]

    def money_draws(self, uniform_rows: int) -> pl.DataFrame:
        """The draws by money that go with so many uniform rows."""
        if uniform_rows == self.uniform.size:  # the audit's last row may come before its draw
            return self.by_money.rows.head(self.by_money.size)
        return self.by_money.rows.head(uniform_rows // self.money_step)


def known(system: RuleSystem) -> str:
    return f"{system.column}_known"


def may_see(system: RuleSystem) -> pl.Expr:
    return pl.col("shareable") | (not system.external)


def draw(
    label: Callable[[pl.Series], pl.DataFrame],
    pool: Pool,
    snapshot: Snapshot,
    auditors: Sequence[Annotator],
) -> Ranking:
    """The tables that routing needs, which has neither the pool nor the model.

    `label` gives the labels that some items would have without the audit.
    """
    options, price = snapshot.options, row_price(auditors, snapshot)
    size = audit_rows(options, snapshot.budget, price)
    growth = GROWTH_FOR_TESTS if options.target_accuracy else 1
    count = min(max(size * growth, AuditState.of(snapshot).asked), pool.index.rows.height)
    trusted = snapshot.answers.filter(IS_IMPORTED)["item"].unique().sort().to_numpy().tobytes()
    counts = (
        count,
        count // MONEY_STEP[options.weigh],
        max(count, period_rows(options, size, snapshot.allowance, price)),
    )
    frame = pool.index.once(drawing.frame_of, snapshot.imports, trusted)
    orders = pool.index.once(_orders, snapshot.imports, trusted, counts, options.seed)

    # Open tasks may have been answered by the time that routing reads these tables.
    asked = pl.concat([snapshot.answers["item"], snapshot.open_tasks["item"]])
    items = pl.concat([orders["item"], snapshot.answers.filter(IS_AUDIT)["item"]])
    columns = [system.column for system in snapshot.rule_systems if system.covers_pool]
    rows = pool.index.named(items, "shareable", *columns).drop("group")
    rows = rows.hstack(frame.rows[frame.rows["item"].search_sorted(rows["item"])].drop("item"))
    rows = rows.filter(~pl.col("trusted"))
    answered = rows.filter(pl.col("item").is_in(asked.implode()))
    labels = answered.select("item", label=pl.lit(None, pl.Int64))
    if not answered.is_empty():
        labels = label(answered["item"]).select("item", label="class_id")
    return {
        "audit": rows.join(labels, on="item", how="left").sort("item"),
        "audit_orders": orders,
        "audit_pool": frame.facts,
    }


def read_sample(
    ranking: Ranking,
    snapshot: Snapshot,
    state: AuditState,
    auditors: list[Annotator],
    *,
    sized_by: int | None = None,
) -> Sample:
    """`sized_by` is the price of a row for which the tables were drawn, if not the auditors'."""
    counts = IS_AUDIT | pl.col("annotator").is_in([auditor.id for auditor in auditors])
    words = last_words(snapshot.answers, counts, snapshot, state)
    unseen = pl.lit(bool(auditors) and all(auditor.external for auditor in auditors))
    orders, facts = ranking["audit_orders"], ranking["audit_pool"].row(0, named=True)
    positions = orders.filter(draw="rows").select("item").with_row_index("position")
    rows = (
        ranking["audit"]
        .join(positions, on="item", how="left")
        .join(words.select("item", "annotator", "kind", truth="class_id"), on="item", how="left")
        .with_columns(
            settled=pl.col("annotator").is_not_null() | (unseen & ~pl.col("shareable")),
            open=pl.col("item").is_in(snapshot.open_tasks["item"].implode()),
            awaited=pl.col("item").is_in(snapshot.open_tasks.filter(counts)["item"].implode()),
        )
    )
    for system in snapshot.rule_systems:
        rows = _with_rule(rows, system, snapshot)
    overruling = marked(words, state).filter(IS_AUDIT | pl.col("expert"))
    price = row_price(auditors, snapshot)
    sized_by = price if sized_by is None else sized_by
    size = min(audit_rows(snapshot.options, snapshot.budget, sized_by), len(positions))
    sizes = _sizes(orders, size, snapshot, sized_by, follows=facts["follows"])

    def drawn(name: str, weight: pl.Expr) -> Draw:
        order = orders.filter(draw=name).select("item")
        own = order.join(rows, on="item", maintain_order="left")
        return Draw(own, sizes[name], weight, facts[name], facts[f"{name}_trusted"])

    return Sample(
        uniform=drawn("rows", pl.col("item").is_not_null()),
        by_money=drawn("money", pl.col("money")),
        newest=drawn("newest", pl.col("newest")),
        overruled=rows.join(overruling, on="item", how="semi").drop_nulls("truth"),
        auditors=auditors,
        size=size,
        price=price,
        currency=facts["currency"],
        money_rows=facts["money_rows"],
        money_step=MONEY_STEP[snapshot.options.weigh],
        period=(facts["start"], facts["end"]),
    )


def row_price(auditors: Sequence[Annotator], snapshot: Snapshot) -> int:
    present = [auditor for auditor in auditors if auditor.available] or auditors
    lookups = sum(system.price for system in snapshot.rule_systems if not system.covers_pool)
    return min((auditor.price for auditor in present), default=UNIT) + lookups


def _orders(
    index: ItemIndex,
    imports: tuple[int, ...],
    trusted: bytes,
    counts: tuple[int, int, int],
    seed: int,
) -> pl.DataFrame:
    """The `item`s of one `draw` after another."""
    rows = index.once(drawing.frame_of, imports, trusted).rows.filter(~pl.col("trusted"))
    orders = {
        "rows": drawing.by_rows(rows["item"], counts[0], seed),
        "money": drawing.by_money(rows, counts[1], seed),
        "newest": drawing.by_rows(rows.filter("newest")["item"], counts[2], seed),
    }
    return pl.concat(o.to_frame().with_columns(draw=pl.lit(name)) for name, o in orders.items())


def _sizes(
    orders: pl.DataFrame, size: int, snapshot: Snapshot, price: int, *, follows: bool
) -> dict[str, int]:
    """How far each draw goes, so that together they ask about `size` rows.

    The newest period has rows of its own once it follows an earlier import. With a monthly
    allowance it always has, and they come on top.
    """
    newest = period_rows(snapshot.options, size, snapshot.allowance, price)
    within = newest if follows and snapshot.allowance is None else 0
    place, draw = pl.int_range(1, pl.len() + 1).over("draw"), pl.col("draw")
    turn = (
        pl.when(draw == "rows")
        .then(place)
        .when(draw == "money")
        .then(place * MONEY_STEP[snapshot.options.weigh])
        .when(place <= within)
        .then(0)
    )
    queue = orders.with_columns(turn=turn).drop_nulls("turn").sort("turn", maintain_order=True)
    reached = queue.filter(pl.col("item").is_first_distinct().cum_sum() <= size)["draw"]
    return {
        "rows": int((reached == "rows").sum()),
        "money": int((reached == "money").sum()),
        "newest": within if snapshot.allowance is None else newest,
    }


def _with_rule(rows: pl.DataFrame, system: RuleSystem, snapshot: Snapshot) -> pl.DataFrame:
    if system.covers_pool:
        return rows.with_columns(pl.lit(True).alias(known(system)))
    made = snapshot.lookups.filter(pl.col("rule_system") == system.id).sort("sequence")
    made = made.unique(LOOKUP, keep="last").select(
        "item", pl.col("class_id").alias(system.column), pl.lit(True).alias(known(system))
    )
    return rows.join(made, on="item", how="left").with_columns(
        pl.col(known(system)).fill_null(False)
    )
