"""banking77 and trec: sentences, with no repeats."""

import re
from collections import Counter
from pathlib import Path

import polars as pl

from askless.errors import InvalidInputError
from benchmarks.tasks.keywords import Keywords
from benchmarks.tasks.task import Task, draw, read_columns

BANKING_POOL = 9_000

_TREC_CLASSES = {
    "ABBR": "ABBREVIATION",
    "DESC": "DESCRIPTION",
    "ENTY": "ENTITY",
    "HUM": "HUMAN",
    "LOC": "LOCATION",
    "NUM": "NUMERIC",
}


def banking77(folder: Path, seed: int) -> list[Task]:
    """The training rows that the pool leaves over induce the rules."""
    train, test = (
        read_columns(folder / name, "text", "category").select(
            pl.col("text").str.strip_chars(), label="category"
        )
        for name in ("train.csv", "test.csv")
    )
    pool, _, rest = draw(train, seed, BANKING_POOL, 0)
    if rest.is_empty():
        raise InvalidInputError(f"{folder / 'train.csv'} leaves no rows to make the rules from.")
    rules = Keywords.induce(rest)
    pool, test = (rows.with_columns(rule=rules.label(rows["text"])) for rows in (pool, test))
    return [Task.of("banking77", pool, test)]


def trec(folder: Path) -> list[Task]:
    """`rule` is the majority of the published rules that fire; a tie goes to the first of them."""
    rules = [_rule(folder / "rule.txt", line) for line in _lines(folder / "rule.txt")]

    def vote(text: str) -> str | None:
        fired = Counter(label for label, pattern in rules if pattern.search(text))
        return fired.most_common(1)[0][0] if fired else None

    def read(name: str) -> list[tuple[str, str, str | None]]:
        rows = []
        for line in _lines(folder / name):
            coarse, _, text = line.partition(":")
            if coarse not in _TREC_CLASSES:
                raise InvalidInputError(f"{folder / name} has a line that starts with no class.")
            # Only this file keeps the fine class, as in "NUM:dist How far is it ?".
            text = (text.partition(" ")[2] if name == "test.txt" else text).lower().strip()
            rows.append((text, _TREC_CLASSES[coarse], vote(text)))
        return rows

    schema = dict.fromkeys(("text", "label", "rule"), pl.String)
    parts = (read("train.txt"), read("valid.txt") + read("test.txt"))
    return [Task.of("trec", *(pl.DataFrame(rows, schema, orient="row") for rows in parts))]


def _lines(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="latin-1").split("\n") if line.strip()]


def _rule(path: Path, line: str) -> tuple[str, re.Pattern[str]]:
    label, _, rest = line.strip().partition("\t")
    if label not in _TREC_CLASSES.values() or not rest:
        raise InvalidInputError(f"{path} has a line that is not a class, a tab and a pattern.")
    return label, re.compile(rest.partition("\t")[0])
