"""From labels and the truth to scores.

A version's rows have `label` and `truth` (class names; the truth is null where an audit row has
none) and `known` (the version had evidence about the merchant). All versions have the same rows.
"""

from collections.abc import Mapping
from itertools import combinations

import polars as pl

from askless.api.evaluation import ClassScore, Comparison, Confusion, LevelScore, ModelScore, Score
from askless.domain.classes import ClassNames
from askless.domain.findings import Interval
from askless.learning.audit.intervals import RISK, exact_interval, paired_p_value
from askless.learning.audit.measuring import RIGHT, scored


def score_model(
    version: int | None,
    rows: pl.DataFrame,
    names: ClassNames,
    by_money: tuple[float, Interval] | None,
) -> ModelScore:
    parents = {names.by_id[class_id]: parent for class_id, parent in names.parents.items()}
    upper = rows.with_columns(pl.col("label", "truth").replace(parents))
    return ModelScore(
        **dict(_score_level(rows)),
        version=version,
        accuracy_by_money=by_money[0] if by_money else None,
        accuracy_by_money_interval=by_money[1] if by_money else None,
        known_merchants=score(rows.filter("known")),
        unseen_merchants=score(rows.filter(~pl.col("known"))),
        parents=_score_level(upper) if parents else None,
    )


def score(rows: pl.DataFrame) -> Score:
    """A row without a truth widens the interval, and is left out of the rest."""
    judged = rows.drop_nulls("truth")
    if judged.is_empty():
        return Score(rows=0, accuracy=None, interval=None)
    return Score(
        rows=len(judged), accuracy=judged.select(RIGHT.mean()).item(), interval=scored(rows)
    )


def compare(versions: Mapping[int | None, pl.DataFrame]) -> list[Comparison]:
    right = {v: rows.select(RIGHT).to_series() for v, rows in versions.items() if v is not None}
    comparisons = []
    for one, other in combinations(right, 2):
        wins, losses = (int((right[a] & ~right[b]).sum()) for a, b in ((one, other), (other, one)))
        p_value = paired_p_value(wins, losses)
        better = None if p_value > RISK else one if wins > losses else other
        comparisons.append(
            Comparison(
                version=one, other=other, wins=wins, losses=losses, p_value=p_value, better=better
            )
        )
    return comparisons


def _score_level(rows: pl.DataFrame) -> LevelScore:
    judged = rows.drop_nulls("truth")
    cells = judged.group_by("truth", "label").len().sort("truth", "label")
    true, given, right = (
        dict(part.group_by(column).agg(pl.sum("len")).iter_rows())
        for part, column in ((cells, "truth"), (cells, "label"), (cells.filter(RIGHT), "truth"))
    )
    classes = sorted(true | given, key=lambda name: (-true.get(name, 0), name))
    return LevelScore(
        accuracy=sum(right.values()) / len(judged),
        accuracy_interval=scored(rows),
        classes=[
            _score_class(name, true.get(name, 0), given.get(name, 0), right.get(name, 0))
            for name in classes
        ],
        confusion=[Confusion(label=t, predicted=p, rows=n) for t, p, n in cells.iter_rows()],
    )


def _score_class(name: str, true: int, given: int, right: int) -> ClassScore:
    return ClassScore(
        name=name,
        rows=true,
        predicted=given,
        precision=right / given if given else None,
        precision_interval=exact_interval(right, given) if given else None,
        recall=right / true if true else None,
        recall_interval=exact_interval(right, true) if true else None,
    )
