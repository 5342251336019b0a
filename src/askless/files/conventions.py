"""Deciding, for a column as a whole, between ways of reading it: 1.234 or 01/02/2024."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from askless.files.sources import Source, quoted

Parser = Callable[[pl.Series], pl.Series]


@dataclass
class Convention:
    """`parsers` holds the ways that are still open, by the value of `option` that picks each.

    `evidence` is everything in the file that is written the same way. It is only consulted when
    the cells at hand leave a choice that matters, so most files are read just once. `usual` is the
    way of an earlier file with the same columns, which settles what the evidence leaves open.
    """

    source: Source
    option: str
    parsers: Mapping[str, Parser]
    evidence: Callable[[], Iterable[pl.Series]]
    usual: str | None = None
    decided: str | None = field(default=None, init=False)

    def read(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        if len(self.parsers) == 1:
            return next(iter(self.parsers.values()))(cells)
        readings = self._narrow(cells)
        more = iter(self.evidence())
        while (row := _first_disagreement(list(readings.values()))) is not None:
            if (others := next(more, None)) is not None:
                readings = {way: readings[way] for way in self._narrow(others)}
            elif self.usual in readings:
                self.decided, self.parsers = self.usual, {self.usual: self.parsers[self.usual]}
                return readings[self.usual]
            else:
                raise self._ambiguous(cells, readings, row, lines[row])
        return next(iter(readings.values()))

    def _narrow(self, cells: pl.Series) -> dict[str, pl.Series]:
        """Keep the ways that read the most cells, and return their readings."""
        readings = {way: parse(cells) for way, parse in self.parsers.items()}
        most = max(reading.count() for reading in readings.values())
        best = {way: reading for way, reading in readings.items() if reading.count() == most}
        self.parsers = {way: self.parsers[way] for way in best}
        if len(best) == 1:
            (self.decided,) = best
        return best

    def _ambiguous(
        self, cells: pl.Series, readings: dict[str, pl.Series], row: int, line: int
    ) -> Exception:
        ways = " or ".join(
            f"{reading[row]} ({self.option} {way})" for way, reading in readings.items()
        )
        cell = f"{quoted(cells[row])} in column {quoted(cells.name)}"
        return self.source.error(f"{cell} could be {ways}; say which", line)


def _first_disagreement(readings: list[pl.Series]) -> int | None:
    for other in readings[1:]:
        if len(rows := (other != readings[0]).arg_true()):
            return int(rows[0])
    return None
