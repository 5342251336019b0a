"""A language model as a source at 0.01 a call, on toronto. Its answers are recorded ones.

python -m benchmarks.accuracy_language_model

A chat endpoint on loopback replays them. The test rows are labelled as predictions are: each priced
source is asked only where it could change the label.
"""

from collections.abc import Sequence
from functools import partial

import polars as pl

from askless.domain.classes import ClassNames
from askless.learning.consulting import Rules, consult
from askless.learning.method import Model
from askless.learning.snapshot import RuleSystem
from askless.sources.direct import DirectSource
from askless.sources.prompts import Briefing
from askless.sources.rows import rule_rows
from askless.sources.specs import ColumnRules, load_rule_spec
from benchmarks.accuracy import show
from benchmarks.accuracy_tasks import Task, campaigns, load_task, measure, parser, priced
from harness.chat_server import ChatServer, recorded

RUNS = {"language model": (["llm"], 250), "rules and language model": (["rule", "llm"], 500)}


def rows_of(frame: pl.DataFrame, names: ClassNames) -> pl.DataFrame:
    items = frame.select("text", "amount", id=pl.lit(None, pl.String), date=pl.lit(None, pl.Date))
    rules = frame.select(pl.col("rule").replace_strict(names.by_id, default=None))
    return rule_rows(items, rules, ["rule"])


def delivered(model: Model, task: Task, sources: Sequence[Rules]) -> dict[str, float]:
    """The accuracy, and the share of the rows that each source's label was used for."""
    names = ClassNames.of(task.classes)
    rows = rows_of(task.test, names)
    evidence = consult(model, names, sources, rows).evidence
    right = model.predict(evidence).argmax(1) == task.test["label"].to_numpy()
    asked = {f"asked {one.system.name}": evidence[one.silence].is_null().mean() for one in sources}
    return {"accuracy": right.mean(), **asked}


def run(task: Task, source: DirectSource, kinds: list[str], budget: int, seed: int) -> list[dict]:
    names = ClassNames.of(task.classes)
    systems, rows = priced(kinds), rows_of(task.pool, names)

    def connected(system: RuleSystem) -> Rules:
        if system.name == "llm":
            return Rules.called_directly(system, source.spec, source)
        return Rules.called_directly(system, ColumnRules(column=system.name))

    def look_up(system: int, items: list[int]) -> list[int | None]:
        return sources[system].class_ids(rows[items], names).to_list()

    sources = list(map(connected, systems))
    (end,) = campaigns(task, seed, systems, [budget], look_up=look_up)
    counts = {"answers": end.snapshot.answers.height, "lookups": end.snapshot.lookups.height}
    return [delivered(end.model, task, sources) | counts]


def main() -> None:
    arguments = parser(__doc__).parse_args()
    task, answer = (
        load_task("toronto", arguments.data),
        recorded(arguments.data / "toronto/llm.csv"),
    )
    truth = (task.classes[label].name for label in task.test["label"])
    right = [answer(text) == name for text, name in zip(task.test["text"], truth, strict=True)]
    print(f"The language model alone scores {sum(right) / len(right):.3f}")
    with (
        ChatServer(answer) as server,
        DirectSource(load_rule_spec(server.spec()), Briefing(task.classes)) as source,
    ):
        for name, (kinds, budget) in RUNS.items():
            points = measure(name, task, arguments.seeds, partial(run, task, source, kinds, budget))
            show(points)
            show(points.drop("seed").group_by("task", "run").mean())


if __name__ == "__main__":
    main()
