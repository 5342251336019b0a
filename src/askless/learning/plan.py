"""What a round proposes. Only the store, or the simulation's ledger, makes it so."""

from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from askless.domain.findings import Findings

Purpose = Literal["learn", "random", "second_opinion", "anchor", "audit", "review"]
StopReason = Literal["budget", "pool_used_up", "no_gain", "target", "last_batch"]

# Named tables, so that scoring can hand a ranking to routing as Parquet files.
Ranking = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class PlannedTask:
    item: int
    annotator: int
    purpose: Purpose = "learn"


@dataclass(frozen=True)
class PlannedLookup:
    item: int
    rule_system: int


@dataclass(frozen=True)
class Plan:
    """A plan that buys nothing and gives no reason to stop waits for more evidence."""

    tasks: tuple[PlannedTask, ...] = ()
    lookups: tuple[PlannedLookup, ...] = ()
    stop: StopReason | None = None
    findings: Findings = field(default_factory=Findings)
    memo: dict[str, Any] = field(default_factory=dict)  # JSON, without text; for the next round
