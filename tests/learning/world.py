"""A small made-up bank, whose truth reaches the learner through the callbacks alone."""

from dataclasses import dataclass, field, replace

import polars as pl

from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning import cycle, default
from askless.learning.method import FIELD_COLUMNS
from askless.learning.snapshot import ANSWERS, Annotator, RuleSystem, Snapshot
from askless.simulation.campaign import build_pool, run_campaign
from askless.synthetic import CLASSES, generate

PERSON = Annotator(0, "person", UNIT)
PRICED = RuleSystem(0, "priced", UNIT // 10)
FREE = RuleSystem(1, "free", 0, covers_pool=True)


def transactions(rows=600, seed=0, merchants=120):
    ids = {info.name: info.id for info in CLASSES}
    to_id = pl.col("label", "rule").replace_strict(ids, default=None, return_dtype=pl.Int64)
    return generate(rows, seed=seed, merchants=merchants).with_columns(to_id)


def with_answers(snapshot, *lines):
    lines = [(10_000 + n, item, 0, "", *rest, 0) for n, (item, *rest) in enumerate(lines)]
    added = pl.DataFrame(lines, ANSWERS, orient="row")
    return replace(snapshot, answers=pl.concat([snapshot.answers, added]))


@dataclass
class World:
    rows: pl.DataFrame = field(default_factory=transactions)
    annotators: tuple = (PERSON,)
    rule_systems: tuple = ()
    classes: tuple = CLASSES
    encoder: str = "none"

    def __post_init__(self):
        free = pl.col("rule").alias(FREE.column)
        items = self.rows.select("text", "amount", "^shareable$", FIELD_COLUMNS, free)
        self.pool = build_pool(items, self.classes, LearningOptions(encoder=self.encoder))

    def start(self, budget, **options):
        options = LearningOptions(encoder=self.encoder, audit=0, **options)
        return Snapshot(options, self.classes, self.annotators, self.rule_systems, budget * UNIT)

    def answer(self, task):
        return "", "class", self.rows["label"][task.item]

    def look_up(self, system, items):
        return self.rows["rule"].gather(items).to_list()

    def run(self, budget, answer=None, look_up=None, on_round=None, **options):
        start = self.start(budget, **options)
        return run_campaign(
            self.pool, start, answer or self.answer, look_up or self.look_up, on_round
        )

    def taught(self, count):
        """A model from answers about the first rows."""
        lines = [(n, "class", label, "learn") for n, label in enumerate(self.rows["label"][:count])]
        return default.fit(self.pool, with_answers(self.start(0), *lines))

    def plan(self, snapshot, **changes):
        snapshot = replace(snapshot, **changes)
        model = default.fit(self.pool, snapshot)
        return default.route(default.rank(model, self.pool, snapshot), snapshot)

    def labels(self, campaign):
        return cycle.label(campaign.model, self.pool, campaign.snapshot)

    def accuracy(self, campaign):
        return self.labels(campaign)["class_id"].eq_missing(self.rows["label"]).mean()
