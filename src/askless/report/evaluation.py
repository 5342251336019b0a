"""An evaluation in words and table cells, for the command line and the pages alike."""

from askless.api.evaluation import Comparison, Confusion, Evaluation, LevelScore, ModelScore, Score
from askless.domain.findings import Interval
from askless.report.formats import count, percent, span

MATRIX_CLASSES = 40  # a larger matrix fits no page


def name_of(model: ModelScore) -> str:
    return "The model" if model.version is None else f"Version {model.version}"


def summary(evaluation: Evaluation) -> list[list[str]]:
    """Lines of a name and a figure for each model. One that no model has is left out."""
    money = f"By money ({evaluation.currency})" if evaluation.currency else "By money"
    columns = [
        {
            "By rows": _share(model.accuracy, model.accuracy_interval),
            "By parent class": _share(p.accuracy, p.accuracy_interval)
            if (p := model.parents)
            else "",
            money: _share(model.accuracy_by_money, model.accuracy_by_money_interval),
            "Known merchants": _part(model.known_merchants),
            "Unseen merchants": _part(model.unseen_merchants),
        }
        for model in evaluation.models
    ]
    lines = ([name, *(column[name] for column in columns)] for name in columns[0])
    return [line for line in lines if any(line[1:])]


def verdict(pair: Comparison) -> str:
    outcome = f"Version {pair.better} is better" if pair.better else "Neither is shown to be better"
    p_value = "p < 0.001" if pair.p_value < 0.001 else f"p = {pair.p_value:.3f}"
    return (
        f"Only version {pair.version} is right on {count(pair.wins, 'row')}, and only version "
        f"{pair.other} on {count(pair.losses)}. {outcome} ({p_value})."
    )


def class_lines(level: LevelScore) -> list[list[str]]:
    """The class, its rows, the rows that were given it, precision and recall."""
    return [
        [
            one.name,
            count(one.rows),
            count(one.predicted),
            _share(one.precision, one.precision_interval, 0),
            _share(one.recall, one.recall_interval, 0),
        ]
        for one in level.classes
    ]


def mistakes(level: LevelScore) -> list[Confusion]:
    wrong = (cell for cell in level.confusion if cell.label != cell.predicted)
    return sorted(wrong, key=lambda cell: -cell.rows)


def matrix(level: LevelScore) -> list[tuple[str, list[int]]]:
    """For each of the largest true classes, how many of its rows were given each of them."""
    names = [one.name for one in level.classes[:MATRIX_CLASSES]]
    cells = {(cell.label, cell.predicted): cell.rows for cell in level.confusion}
    return [(true, [cells.get((true, given), 0) for given in names]) for true in names]


def _share(share: float | None, interval: Interval | None, decimals: int = 1) -> str:
    if share is None or interval is None:
        return ""
    return f"{percent(share, decimals)} ({span(interval, decimals)})"


def _part(score: Score) -> str:
    return f"{_share(score.accuracy, score.interval)} of {count(score.rows)}" if score.rows else ""
