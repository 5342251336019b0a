"""How often each interval holds the truth, when only the draw is repeated.

One model is fitted for each task, from 800 simulated answers and the rule column. Its labels then
stay as they are, and each run draws a new audit with another seed, through the product's own code.
The tasks have no parent classes, so every three classes are given one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from askless.domain.classes import ClassNames
from askless.domain.findings import Findings, Interval
from askless.domain.groups import with_groups
from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning import cycle
from askless.learning.audit.intervals import exact_interval, weighted_interval
from askless.learning.audit.routing import route_with_audit
from askless.learning.audit.sample import draw
from askless.learning.evaluation.scores import score_model
from askless.learning.method import Pool
from askless.learning.people.standing import WORKERS
from askless.learning.plan import Plan
from askless.learning.snapshot import ANSWERS, Annotator, RuleSystem, Snapshot
from askless.simulation.campaign import run_campaign
from benchmarks.accuracy_tasks import cached_pool, load_task, parser

PERSON, RULES = Annotator(0, "person", UNIT), RuleSystem(0, "rules", 0, covers_pool=True)
ANSWERS_LEARNED, AUDIT, ALLOWANCE, FILE_ROWS = 800, 200, 50, 500
NEXT_QUARTER_ENDS = date(2018, 3, 31)
_LEAST_VARIANCE = 0.005  # of a row's error, when drawing by doubt
_RIGHT = pl.col("label").eq_missing(pl.col("truth"))

Line = tuple[str, Interval, float]  # what is measured, its interval and its true value


@dataclass(frozen=True)
class Fitted:
    """`rows` are the pool's and then the test file's, with the model's `label` and the `truth`."""

    rows: pl.DataFrame
    pool: Pool
    snapshot: Snapshot
    doubt: np.ndarray  # of each row of the pool: 1 - confidence, in each round

    def pool_of(self, rows: pl.DataFrame) -> Pool:
        return replace(self.pool, items=rows.drop("label", "truth", "known").lazy())


def fit(name: str, data: Path) -> Fitted:
    task = load_task(name, data)
    pool, size = cached_pool(task, "none"), len(task.pool)
    files = (pl.read_csv(data / name / f, try_parse_dates=True) for f in ("pool.csv", "test.csv"))
    rows = with_groups(pl.concat([task.pool, task.test]), named=False).select(
        "group",
        "text",
        "amount",
        pl.concat(file["date"] for file in files),
        pl.col("rule").alias(RULES.column),
        item=pl.int_range(pl.len(), dtype=pl.Int64),
        shareable=True,
        truth="label",
    )
    classes = tuple(replace(info, parent=f"parent {info.id // 3}") for info in task.classes)
    options = LearningOptions(encoder="none", audit=0, batch_size=100)
    own, doubts = replace(pool, items=rows.head(size).drop("truth").lazy()), []
    end = run_campaign(
        own,
        Snapshot(options, classes, (PERSON,), (RULES,), ANSWERS_LEARNED * UNIT, items=size),
        lambda asked: ("", "class", rows["truth"][asked.item]),
        lambda *_: [],
        lambda run: doubts.append(1 - cycle.label(run.model, own, run.snapshot)["confidence"]),
    )
    labels = cycle.label(end.model, replace(pool, items=rows.drop("truth").lazy()), end.snapshot)
    known = end.model.familiarity(rows["group"])["known"]
    rows = rows.with_columns(label=labels["class_id"], known=known)
    return Fitted(rows, own, replace(end.snapshot, memo={}), np.array(doubts))


def audit(rows: pl.DataFrame, pool: Pool, snapshot: Snapshot) -> tuple[Findings, Snapshot]:
    """Answer what the audit asks until it is complete. Nothing is learned."""

    def label(items: pl.Series) -> pl.DataFrame:
        return rows.filter(pl.col("item").is_in(items.implode())).select("item", class_id="label")

    while True:
        ranking = {"workers": WORKERS.to_frame()} | draw(label, pool, snapshot, [PERSON])
        plan = route_with_audit(lambda _: Plan(stop="budget"), ranking, snapshot)
        items = pl.DataFrame({"item": [task.item for task in plan.tasks]}, {"item": pl.Int64})
        answers = items.join(rows, on="item").select(
            sequence=pl.int_range(pl.len()) + len(snapshot.answers),
            item="item",
            annotator=PERSON.id,
            worker=pl.lit(""),
            kind=pl.lit("class"),
            class_id="truth",
            purpose=pl.lit("audit"),
            price=UNIT,
        )
        snapshot = replace(
            snapshot,
            answers=pl.concat([snapshot.answers, answers.cast(ANSWERS)]),
            committed=snapshot.committed + len(answers) * UNIT,
            memo=plan.memo,
        )
        if not plan.tasks:
            return plan.findings, snapshot


def audit_lines(rows: pl.DataFrame, found: Findings, snapshot: Snapshot) -> Iterator[Line]:
    """The true values are of the delivered labels, which carry the audit's answers."""
    answered = pl.col("item").is_in(snapshot.answers["item"].implode())
    right, money = _RIGHT | answered, pl.col("amount").abs()
    same_parent = (pl.col("label") // 3).eq_missing(pl.col("truth") // 3) | answered
    newest = pl.col("date").is_between(found.newest.start, found.newest.end)
    for name, interval, truth in (
        ("rows", found.accuracy, right.mean()),
        ("money", found.by_money.accuracy, (money * right).sum() / money.sum()),
        ("parents", found.parent_accuracy, same_parent.mean()),
        ("newest period", found.newest.accuracy, right.filter(newest).mean()),
        ("before that period", found.newest.earlier, right.filter(~newest).mean()),
        ("rules", found.rule_accuracy[0].accuracy, _rules_right().mean()),
    ):
        yield name, interval, rows.select(truth).item()


def _rules_right() -> pl.Expr:
    return pl.col(RULES.column).eq_missing(pl.col("truth"))


def audits(fitted: Fitted, runs: int) -> Iterator[Line]:
    """A first audit. Where the test rows are later, a quarter of them follows with an allowance."""
    size = fitted.snapshot.items
    first, later = fitted.rows.head(size), fitted.rows.slice(size)
    later = later.filter(pl.col("date") <= NEXT_QUARTER_ENDS)
    goes_on = later["date"].min() > first["date"].max()
    both = pl.concat([first, later])
    pools = fitted.pool_of(first), fitted.pool_of(both)
    for seed in range(runs):
        options = LearningOptions(seed=seed, audit=AUDIT, batch_size=AUDIT)
        start = replace(fitted.snapshot, options=options, budget=(ANSWERS_LEARNED + AUDIT) * UNIT)
        found, end = audit(first, pools[0], start)
        yield from audit_lines(first, found, end)
        if goes_on:
            money = {"allowance": ALLOWANCE * UNIT, "budget": end.committed + ALLOWANCE * UNIT}
            month = replace(end, imports=(0, size), items=len(both), **money)
            for name, *rest in audit_lines(both, *audit(both, pools[1], month)):
                yield f"next quarter: {name}", *rest


def files(fitted: Fitted, runs: int) -> Iterator[Line]:
    """`evaluate` on some of the test rows, against its figures on all of them."""
    names = ClassNames.of(fitted.snapshot.classes)
    rows = fitted.rows.slice(fitted.snapshot.items).select(
        pl.col("label", "truth").replace_strict(names.by_id, default="none"),
        "known",
        money=pl.col("amount").abs(),
    )
    whole = score_model(None, rows, names, None)
    by_money = rows.select((pl.col("money") * _RIGHT).sum() / pl.sum("money")).item()
    for seed in range(runs):
        some = rows.sample(FILE_ROWS, with_replacement=True, seed=seed)
        found = score_model(None, some, names, None)
        weights = (some.filter(which)["money"].to_numpy() for which in (_RIGHT, ~_RIGHT))
        yield "file: rows", found.accuracy_interval, whole.accuracy
        yield "file: money", weighted_interval(*weights), by_money
        yield "file: unseen", found.unseen_merchants.interval, whole.unseen_merchants.accuracy
        truth = whole.classes[4]
        own = next(one for one in found.classes if one.name == truth.name)
        yield "file: fifth class's precision", own.precision_interval, truth.precision
        yield "file: fifth class's recall", own.recall_interval, truth.recall


def by_doubt(fitted: Fitted, runs: int) -> Iterator[Line]:
    """The alternative that askless does not use: doubtful rows are drawn more often.

    Chances follow the doubt of each round in turn, as an audit that keeps pace with learning would
    have it. The normal interval is that of Zrnic and Candès, "Active Statistical Inference", 2024.
    """
    right = fitted.rows.head(fitted.snapshot.items).select(_RIGHT).to_series().to_numpy()
    spread = np.sqrt(np.maximum(fitted.doubt * (1 - fitted.doubt), _LEAST_VARIANCE))[:-1]
    chances = (spread / spread.sum(1, keepdims=True)).mean(0)
    weights, confidence = 1 / chances / len(right), 1 - fitted.doubt[-1]
    random, truth = np.random.default_rng(0), right.mean()
    for _ in range(10 * runs):  # enough to tell a coverage of 92% from one of 95%
        for size in (AUDIT // 4, AUDIT // 2, AUDIT):
            yield f"uniform, {size}", exact_interval(random.binomial(size, truth), size), truth
            drawn = random.choice(len(right), size, p=chances)
            terms = confidence.mean() + weights[drawn] * (right[drawn] - confidence[drawn])
            half = 1.96 * terms.std(ddof=1) / np.sqrt(size)
            normal = Interval(low=terms.mean() - half, high=terms.mean() + half)
            yield f"by doubt, {size}, normal", normal, truth
            own = weights[drawn]
            cautious = weighted_interval(own[right[drawn]], own[~right[drawn]])
            yield f"by doubt, {size}, weighted", cautious, truth


def main() -> None:
    options = parser(__doc__)
    options.set_defaults(tasks=["toronto", "toronto-later", "toronto-ledger"], seeds=400)
    arguments = options.parse_args()
    for name in arguments.tasks:
        fitted = fit(name, arguments.data)
        lines = [
            (what, found.low <= truth <= found.high, 100 * (found.high - found.low), 100 * truth)
            for part in (audits, files, by_doubt)
            for what, found, truth in part(fitted, arguments.seeds)
        ]
        table = pl.DataFrame(lines, ["interval", "holds", "width", "truth"], orient="row")
        summary = pl.len().alias("runs"), pl.sum("holds"), pl.col("width", "truth").mean().round(1)
        with pl.Config(tbl_rows=-1, fmt_str_lengths=40):
            print(name, table.group_by("interval", maintain_order=True).agg(summary), flush=True)


if __name__ == "__main__":
    main()
