"""A small made-up bank with the real default method, and answers made up without one."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from askless.domain.classes import ClassInfo
from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning import cycle
from askless.learning.snapshot import ANSWERS, Annotator, RuleSystem, Snapshot
from askless.simulation.annotators import SimulatedPeople, parse_annotators
from askless.simulation.campaign import build_pool, run_campaign
from askless.synthetic import CLASSES, generate


class Bank:
    PERSON = Annotator(0, "person", UNIT)
    FREE = RuleSystem(0, "free", 0, covers_pool=True)
    PRICED = RuleSystem(1, "priced", UNIT // 10)

    def __init__(self, rows=800):
        ids = {info.name: info.id for info in CLASSES}
        self.rows = generate(rows, seed=0, merchants=300).with_columns(
            pl.col("label", "rule").replace_strict(ids, default=None, return_dtype=pl.Int64)
        )
        items = self.rows.select("text", "amount", pl.col("rule").alias(self.FREE.column))
        self.pool = build_pool(items, CLASSES, LearningOptions(encoder="none"))

    def start(self, budget, annotators=(PERSON,), rules=(), **options):
        options = LearningOptions(encoder="none", **options)
        return Snapshot(options, CLASSES, annotators, rules, budget * UNIT)

    def truthful(self, task):
        return "", "class", self.rows["label"][task.item]

    def look_up(self, system, items):
        return self.rows["rule"].gather(items).to_list()

    def run(self, start, answer=None, pool=None, on_round=None):
        return run_campaign(
            pool or self.pool, start, answer or self.truthful, self.look_up, on_round
        )

    def people(self, *specs):
        simulated = parse_annotators(specs)
        return SimulatedPeople(simulated, self.rows["label"], self.rows["text"], CLASSES, 0)

    def run_with(self, specs, budget, **options):
        people = self.people(*specs)
        start = self.start(budget, people.annotators, **options)
        return self.run(start, people.answer, on_round=people.watch)

    def plan(self, snapshot, pool=None, **changes):
        snapshot, pool = replace(snapshot, **changes), pool or self.pool
        return cycle.route(cycle.rank(cycle.fit(pool, snapshot), pool, snapshot), snapshot)

    def labels(self, campaign, snapshot=None):
        return cycle.label(campaign.model, self.pool, snapshot or campaign.snapshot)

    def accuracy(self, campaign):
        return self.labels(campaign)["class_id"].eq_missing(self.rows["label"]).mean()

    @staticmethod
    def with_answers(snapshot, *lines):
        """Each line is item, annotator, worker, kind, class id and purpose."""
        first = 10_000 + len(snapshot.answers)
        added = [(first + index, *line, 0) for index, line in enumerate(lines)]
        added = pl.DataFrame(added, schema=ANSWERS, orient="row")
        return replace(snapshot, answers=pl.concat([snapshot.answers, added]))


class Votes:
    """Items with a hidden truth, and a classifier's calibrated belief about each."""

    CLASSES = tuple(ClassInfo(10 + index, f"class {index}") for index in range(8))

    def __init__(self, items=400):
        self.chance = np.random.default_rng(0)
        self.truth = self.chance.integers(8, size=items)
        belief = np.exp(2 * (2 * np.eye(8)[self.truth] + self.chance.normal(size=(items, 8))))
        belief = (belief / belief.sum(1, keepdims=True)).astype(np.float32)
        self.prior = pl.DataFrame({"item": np.arange(items), "belief": belief})
        self.candidates = self.prior.with_columns(value=1.0, shareable=True)

    def by(self, annotator, worker, items, accuracy):
        right = self.chance.random(len(items)) < accuracy
        said = (self.truth[items] + ~right * self.chance.integers(1, 8, len(items))) % 8
        return [
            (item, annotator, worker, "class", 10 + int(label), "learn")
            for item, label in zip(items, said, strict=True)
        ]

    def snapshot(self, annotators, *lines):
        start = Snapshot(LearningOptions(), self.CLASSES, annotators, (), 500 * UNIT)
        return Bank.with_answers(start, *lines)


@pytest.fixture(scope="session")
def bank():
    return Bank()


@pytest.fixture
def votes():
    return Votes()
