"""The four tasks that are made from Toronto's card transactions."""

from pathlib import Path

import polars as pl

from askless.errors import InvalidInputError
from benchmarks.tasks.keywords import Keywords
from benchmarks.tasks.pcard import read_pcard
from benchmarks.tasks.task import Task, draw, read_columns

POOL, TEST, CLASSES = 9_000, 10_000, 36
# The labelled rows that each rule system is induced from. They are in no pool and no test file.
RULE_ROWS, OLD_RULE_ROWS, LEDGER_RULE_ROWS = 30_000, 3_000, 2_000
LAST_YEAR = 2021

_YEAR = pl.col("date").dt.year()
_NARROW = ("text", "amount", "date", "label")
_WIDE = (*_NARROW, "purpose", "mcc", "division", "cost_centre", "theme")


def build(folder: Path, seed: int, themes: Path | None) -> list[Task]:
    rows = read_pcard(folder).filter(_YEAR <= LAST_YEAR)
    table = _read_themes(themes) if themes else _commonest_codes(rows)
    rows = rows.with_columns(theme=pl.col("mcc").replace_strict(table, default=None))
    by_theme = rows.drop_nulls("theme").with_columns(label="theme").select(_NARROW)
    return [_at_random(by_theme, seed), _by_date(by_theme, seed), *_by_ledger(rows, seed)]


def _at_random(rows: pl.DataFrame, seed: int) -> Task:
    """The older rule system knows fewer and earlier rows, and abstains."""
    taught, test, pool, rest = draw(rows, seed, RULE_ROWS, TEST, POOL)
    earliest = taught.sort("date", maintain_order=True).head(OLD_RULE_ROWS)
    rules = {
        "rule": Keywords.induce(taught),
        "old_rule": Keywords.induce(earliest, catch_all=False),
    }
    parts = (pool, test, pl.concat([pool, rest]))
    return Task.of("toronto", *(_with_rules(part, **rules) for part in parts))


def _by_date(rows: pl.DataFrame, seed: int) -> Task:
    taught, _ = draw(rows.filter(_YEAR < 2015), seed, RULE_ROWS)
    pool, _ = draw(rows.filter(_YEAR.is_between(2015, 2017)), seed, POOL)
    test, _ = draw(rows.filter(_YEAR > 2017), seed, TEST)
    rule = Keywords.induce(taught)
    return Task.of("toronto-later", _with_rules(pool, rule=rule), _with_rules(test, rule=rule))


def _by_ledger(rows: pl.DataFrame, seed: int) -> list[Task]:
    """Labelled with the ledger account that staff chose, among the commonest accounts."""
    words = pl.col("ledger").str.to_lowercase().str.extract_all(r"[a-z0-9]+").list.join(" ")
    rows = rows.with_columns(label=words.replace("", None)).select(_WIDE)
    rows = rows.filter(pl.col("label").is_in(_commonest(rows["label"])))
    taught, test, pool, _ = draw(rows, seed, LEDGER_RULE_ROWS, TEST, POOL)
    rule = Keywords.induce(taught)
    wide = [_with_rules(part, rule=rule) for part in (pool, test)]
    narrow = [part.select(*_NARROW, "rule") for part in wide]
    return [Task.of("toronto-ledger", *narrow), Task.of("toronto-wide", *wide)]


def _with_rules(rows: pl.DataFrame, **systems: Keywords) -> pl.DataFrame:
    return rows.with_columns(**{name: one.label(rows["text"]) for name, one in systems.items()})


def _commonest(values: pl.Series) -> list:
    counts = values.drop_nulls().alias("value").value_counts()
    return counts.sort("count", "value", descending=True)["value"].head(CLASSES).to_list()


def _commonest_codes(rows: pl.DataFrame) -> dict[int, str]:
    return {code: f"mcc {code:04}" for code in _commonest(rows["mcc"])}


def _read_themes(path: Path) -> dict[int, str]:
    """Each merchant code's theme, from lines like `fuel,5541-5542 5172`. The first line wins."""
    themes: dict[int, str] = {}
    for theme, spans in read_columns(path, "theme", "mcc_ranges").iter_rows():
        for span in spans.split():
            first, _, last = span.partition("-")
            if not (first.isdecimal() and (last or first).isdecimal()):
                raise InvalidInputError(f"{path}: {span!r} is neither a code nor a range of codes.")
            for code in range(int(first), int(last or first) + 1):
                themes.setdefault(code, theme)
    return themes
