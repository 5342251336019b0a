"""The orders in which rows are drawn. Each follows from the pool and the seed, never from a label.

Every row has one random wait, from the hash of its number. All three orders use that same wait, so
they share as many rows as they can and one answer serves several intervals.
"""

import heapq
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from askless.domain.amounts import commonest_currency, money_in
from askless.learning.hashing import hash_items
from askless.learning.item_index import ItemIndex

SHORTEST_PERIOD = timedelta(days=28)
FIRST_PERIOD_SHARE = 0.2  # of the rows, where no earlier import says where the period starts
_STRAY_DATES = 10  # so few rows with far later dates are taken for typing errors
_DAY = timedelta(days=1)
_OPTIONAL = {"date": pl.Date, "currency": pl.String}


@dataclass(frozen=True)
class Frame:
    """What the audit draws from.

    `rows` has `item`, `money` (0 without an amount in `currency`), `newest` (it is in the newest
    period) and `trusted` (it was imported with an expert's answer, and is never drawn). `facts` has
    one line: the period's `start` and `end`, whether it `follows` an earlier import, the `currency`
    and its `money_rows`, and for `rows`, `money` and `newest` the total and its trusted part.
    """

    rows: pl.DataFrame
    facts: pl.DataFrame


def frame_of(index: ItemIndex, imports: tuple[int, ...], trusted: bytes) -> Frame:
    """`trusted` holds item numbers, in a form by which the index can keep the result."""
    rows = index.rows.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in _OPTIONAL.items() if name not in index.rows
    )
    currency = commonest_currency(rows)
    newest, follows = _newest_period(rows, imports)
    rows = rows.select(
        "item",
        "date",
        money=money_in(currency),
        newest=newest.fill_null(False),
        trusted=pl.col("item").is_in(pl.Series(np.frombuffer(trusted, np.int64)).implode()),
    )
    dates, is_trusted = pl.col("date").filter("newest"), pl.col("trusted")
    facts = rows.select(
        start=dates.min(),
        end=dates.max(),
        follows=pl.lit(follows),
        currency=pl.lit(currency, pl.String),
        money_rows=(pl.col("money") > 0).sum(),
        rows=pl.len(),
        rows_trusted=is_trusted.sum(),
        money=pl.sum("money"),
        money_trusted=pl.col("money").filter(is_trusted).sum(),
        newest=pl.sum("newest"),
        newest_trusted=(pl.col("newest") & is_trusted).sum(),
    )
    return Frame(rows.drop("date"), facts)


def by_rows(items: pl.Series, count: int, seed: int) -> pl.Series:
    """The first of a uniform random order."""
    return items.gather(_smallest(hash_items(items, seed, "audit"), count))


def by_money(rows: pl.DataFrame, count: int, seed: int) -> pl.Series:
    """Monetary unit sampling: independent draws, each with a chance in proportion to `money`.

    Each row is a Poisson process whose rate is its money, and the draws are the first events. A
    large row may so be drawn several times. It is asked about once, and counts each time.
    """
    rows = rows.filter(pl.col("money") > 0)
    items, money = rows["item"].to_numpy(), rows["money"].to_numpy()
    times = _waits(items, seed, "audit") / money
    events = [(times[row], row, 1) for row in _smallest(times, count)]
    drawn: list[int] = []
    while events and len(drawn) < count:
        time, row, turn = events[0]
        drawn.append(items[row])
        wait = _waits([items[row]], seed, f"audit {turn}")[0] / money[row]
        heapq.heapreplace(events, (time + wait, row, turn + 1))
    return pl.Series("item", drawn, pl.Int64)


def _waits(items: ArrayLike, seed: int, use: str) -> NDArray[np.float64]:
    """Exponential, and in the order of the hashes."""
    return -np.log1p(-(hash_items(items, seed, use) >> np.uint64(11)).astype(np.float64) / 2**53)


def _smallest(keys: np.ndarray, count: int) -> NDArray[np.intp]:
    first = np.argpartition(keys, count)[:count] if count < len(keys) else np.arange(len(keys))
    return first[np.argsort(keys[first])]


def _newest_period(rows: pl.DataFrame, imports: tuple[int, ...]) -> tuple[pl.Expr, bool]:
    """Its rows, and whether it follows the dates of an earlier import.

    It is the time that the import with the latest date added to those before it. If the latest
    import has no dates, it is that import.
    """
    item, day = pl.col("item"), pl.col("date")
    last_item = rows.select(item.last()).item() or 0
    latest = max((first for first in imports if first <= last_item), default=0)  # that has rows
    if not rows.select(day.filter(item >= latest).count()).item():
        return (item >= latest) & (item < latest).any(), False
    dates = rows["date"].drop_nulls()
    end = _last_day(dates)
    reached_by = rows.select(item.filter(day == end).min()).item()
    first_item = max(first for first in imports if first <= reached_by)
    before = rows.select(day.filter(item < first_item, day < end).max()).item()
    if before is None:
        start = dates.sort()[int(len(dates) * (1 - FIRST_PERIOD_SHARE))]
    else:
        start = before + _DAY
    is_recent = (day >= start) | (end - day < SHORTEST_PERIOD)
    return is_recent & (day <= end), before is not None


def _last_day(dates: pl.Series) -> date:
    latest: list[date] = dates.top_k(min(_STRAY_DATES, 1 + len(dates) // 100)).to_list()
    return max(day for day in latest if day - min(latest) <= SHORTEST_PERIOD)
