"""What a priced source is offered: lookups that measure it, and lookups that teach."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from askless.learning.default import constants
from askless.learning.default.batches import Gains, best_rows
from askless.learning.default.model import Fitted
from askless.learning.default.routing import LOOKUPS_FOR_A_TASK
from askless.learning.method import Pool
from askless.learning.snapshot import RuleSystem, Snapshot

LOOKUP_OFFERS = pl.Schema(
    {"group": pl.UInt64, "item": pl.Int64, "gain": pl.Float64, "rule_system": pl.Int64}
)


@dataclass(frozen=True)
class Lookups:
    system: RuleSystem
    model: Fitted
    pool: Pool
    snapshot: Snapshot

    def left_in_doubt(self, candidates: pl.DataFrame) -> np.ndarray:
        """Where a lookup pays, a person adds only this share of an answer's value."""
        shares = self._shares(candidates)
        return 1 - shares.clip(max=0.8) * (shares * self._answer_price >= self._paying_price)

    def offers(
        self, groups: pl.DataFrame, tasks: pl.DataFrame, candidates: pl.DataFrame, gains: Gains
    ) -> pl.DataFrame:
        """`LOOKUP_OFFERS`. Those with no gain are bought only with a task for the same item."""
        shares = self._shares(candidates)
        # A source's errors repeat among similar texts, so its label teaches the neighbours less.
        gains = gains.scaled(shares * candidates["parts"].to_numpy(), shares**2)
        pending = self._is_pending() | (pl.col("open") > 0)
        count = LOOKUPS_FOR_A_TASK * self.snapshot.options.batch_size
        best = best_rows(candidates, gains, pl.lit(pl.Series(shares > 0)), pending, count)
        offers = [self._trials(groups, tasks), best.select("group", "item", gain="value")]
        return pl.concat(offers).with_columns(rule_system=pl.lit(self.system.id, pl.Int64))

    def _shares(self, rows: pl.DataFrame) -> np.ndarray:
        """What a lookup of each row teaches, as a share of what an answer does."""
        priced = (other.column for other in self.snapshot.rule_systems if not other.covers_pool)
        first, last = self._measured
        share = pl.when(pl.any_horizontal(pl.col(priced) >= 0)).then(last).otherwise(first)
        nothing_to_compare = not self.snapshot.annotators or self.system.price == 0
        new = pl.col(self.system.column).is_null() & (pl.col("answered") == 0) & self._may_see()
        return rows.select(share.clip(0.5 * nothing_to_compare, 1) * new).to_series().to_numpy()

    def _trials(self, groups: pl.DataFrame, tasks: pl.DataFrame) -> pl.DataFrame:
        """Lookups of what people answer: trust is learned where the two meet."""
        assert self.model.answers is not None
        items = pl.concat([self.model.answers["item"], self.snapshot.open_tasks["item"]])
        asked = self.pool.index.named(items, "shareable").unique("group", keep="first")
        asked, coming = (
            rows.filter(self._may_see())
            .select("group", "item")
            .join(groups, on="group", maintain_order="left")
            for rows in (asked.sort("group"), tasks)
        )
        new = pl.col(self.system.column).is_null() & ~self._is_pending()
        wanted = max(self._trials_due() - asked.filter(~new).height, 0)
        trials = pl.concat(
            [
                asked.filter(new).select("group", "item", gain=np.inf).head(wanted),
                coming.filter(new).select("group", "item", gain=pl.lit(None, pl.Float64)),
            ]
        ).unique("group", keep="first", maintain_order=True)
        pays = self._measured[0] * self._answer_price >= self._paying_price
        return trials if pays else trials.head(wanted)

    def _trials_due(self) -> int:
        source, price = self.model.sources.get(self.system.column), max(self.system.price, 1)
        if self.system.price >= max(self._answer_price, 1) or (source and source.is_useless):
            return 0
        count, of_budget, of_spending = constants.TRIAL_LOOKUPS
        at_first = min(count, of_budget * self.snapshot.budget / price)
        return int(max(at_first, of_spending * self.snapshot.committed / price))

    def _may_see(self) -> pl.Expr:
        return pl.col("shareable") | (not self.system.external)

    def _is_pending(self) -> pl.Expr:
        items = self.snapshot.open_lookups.filter(rule_system=self.system.id)["item"]
        return pl.col("group").is_in(self.pool.index.named(items)["group"].implode())

    @property
    def _measured(self) -> list[float]:
        return self.model.lookup_shares.get(self.system.column, [0.0, 0.0])

    @property
    def _answer_price(self) -> int:
        return max((annotator.price for annotator in self.snapshot.annotators), default=0)

    @property
    def _paying_price(self) -> int:
        return self.system.price * constants.PAYS
