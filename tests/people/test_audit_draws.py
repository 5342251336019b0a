"""The audit by money, for the newest period and month after month, on labels that are given."""

from collections import Counter
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import chisquare, fisher_exact

from askless.domain.classes import ClassInfo
from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning.audit import drawing
from askless.learning.audit.blinding import for_learner
from askless.learning.audit.intervals import chance_of_fall, exact_interval
from askless.learning.audit.routing import route_with_audit
from askless.learning.audit.sample import draw
from askless.learning.audit.state import AuditState
from askless.learning.item_index import ItemIndex
from askless.learning.method import Pool
from askless.learning.people.standing import WORKERS
from askless.learning.plan import Plan
from askless.learning.snapshot import IMPORTED, LOOKUPS, Annotator, Snapshot
from tests.people.conftest import Bank

CLASSES = tuple(ClassInfo(n, f"class {n}", parent="ab"[n // 2]) for n in range(4))
ADMIN = Annotator(9, "(admin)", 0, expert=True, available=False)


def month(number, rows=1000, right=0.9):
    """Rows whose true class is 0. A wrong label is its sibling, 1."""
    random = np.random.default_rng(number)
    return pl.select(
        item=pl.int_range(rows, dtype=pl.Int64) + number * 10_000,
        group=0,
        amount=pl.Series(random.lognormal(3, 1.3, rows)),
        date=pl.date(2026, number + 1, pl.int_range(rows) % 28 + 1),
        shareable=True,
        label=pl.Series(random.random(rows) > right).cast(pl.Int64),
    )


class Project:
    """Its learner buys nothing, and only notes the money that it was offered."""

    def __init__(self, rows, budget=500, **options):
        options = LearningOptions(batch_size=500, **options)
        self.snapshot = Snapshot(options, CLASSES, (Bank.PERSON, ADMIN), (), budget * UNIT)
        self.rows, self.skipped = rows, set()
        self.change(items=len(rows))

    def change(self, **changes):
        self.snapshot = replace(self.snapshot, **changes)

    def add(self, rows):
        self.rows = pl.concat([self.rows, rows], how="diagonal")
        self.change(imports=(*self.snapshot.imports, rows["item"][0]), items=len(self.rows))

    def renew(self, amount):
        """Learning has spent what the audit left."""
        spent = self.snapshot.budget
        self.change(allowance=amount * UNIT, committed=spent, budget=spent + amount * UNIT)

    def plan(self):
        def route(learner):
            self.offered = learner.money_left / UNIT
            return Plan(stop="budget")

        def label(items):
            return self.rows.filter(pl.col("item").is_in(items.implode())).rename(
                {"label": "class_id"}
            )

        tables = draw(label, Pool(self.rows.lazy(), None, None), self.snapshot, [Bank.PERSON])
        return route_with_audit(route, {"workers": WORKERS.to_frame()} | tables, self.snapshot)

    def run(self):
        """Returns the items that were asked about."""
        asked = []
        while True:
            plan = self.plan()
            items = [task.item for task in plan.tasks]
            said = [(i, *(("skip", None) if i in self.skipped else ("class", 0))) for i in items]
            lines = [(item, 0, "", kind, class_id, "audit") for item, kind, class_id in said]
            self.snapshot = Bank.with_answers(self.snapshot, *lines)
            memo, spent = self.snapshot.memo, self.snapshot.committed + len(items) * UNIT
            self.change(memo=plan.memo, committed=spent)
            asked += items
            if not items and (plan.stop or plan.memo == memo):
                self.found, self.stop = plan.findings, plan.stop
                return asked

    def truth(self, weight=1.0):
        right = (pl.col("label") == 0) | pl.col("item").is_in(
            self.snapshot.answers["item"].implode()
        )
        weight = pl.repeat(1.0, pl.len()) * weight
        return self.rows.select((weight * right).sum() / weight.sum()).item()


def holds(interval, value):
    return interval.low <= value <= interval.high


def test_draws_by_money_have_chances_in_proportion_to_the_amounts():
    rows = pl.DataFrame({"item": [3, 4, 5, 6], "money": [1.0, 0.0, 2.0, 7.0]})
    counts = Counter(item for seed in range(40) for item in drawing.by_money(rows, 25, seed))
    assert 4 not in counts
    assert chisquare([counts[3], counts[5], counts[6]], [100, 200, 700]).pvalue > 0.01
    assert drawing.by_money(rows, 25, 0).head(9).equals(drawing.by_money(rows, 9, 0))


def test_errors_in_the_largest_amounts_show_by_money_for_few_more_answers():
    rows = month(0, 3000).with_columns(label=(pl.col("amount").rank() > 2900).cast(pl.Int64))
    project = Project(rows, audit=150)
    asked, found = project.run(), project.found
    assert len(asked) == len(set(asked)) == found.audit_answers == 150
    assert AuditState.of(project.snapshot).asked >= 130
    assert holds(found.by_money.accuracy, project.truth(pl.col("amount")))
    assert holds(found.accuracy, project.truth())
    assert found.by_money.accuracy.high < found.accuracy.low
    assert found.parent_accuracy.high == 1 > found.accuracy.high


def test_only_the_commonest_currency_counts_and_no_amount_gives_no_figure():
    foreign, lacking = pl.col("item") < 200, pl.col("item") >= 900
    rows = month(0).with_columns(
        currency=pl.when(foreign).then(pl.lit("JPY")).otherwise(pl.lit("EUR")),
        amount=pl.when(foreign).then(1e6).when(~lacking).then(-pl.col("amount")),
        label=foreign.cast(pl.Int64),
    )
    project = Project(rows, audit=60)
    project.run()
    money = project.found.by_money
    assert (money.currency, money.rows, money.accuracy.high) == ("EUR", 700, 1)
    project = Project(rows.with_columns(amount=pl.lit(None, pl.Float64)).drop("date"), audit=60)
    project.run()
    assert (project.found.by_money, project.found.newest) == (None, None)
    assert AuditState.of(project.snapshot).asked == 60


def test_a_pool_that_is_answered_whole_has_no_doubt_left():
    project = Project(month(0, 30, right=0.5), audit=100)
    assert len(project.run()) == 30
    assert project.found.accuracy.low == 1


def period_of(*imports):
    rows = pl.concat(imports, how="diagonal").with_columns(item=pl.int_range(pl.len()))
    firsts = tuple(np.cumsum([0, *map(len, imports[:-1])]).tolist())
    facts = drawing.frame_of(ItemIndex(rows), firsts, b"").facts
    return facts.select(pl.col("start", "end").cast(pl.String), "newest").row(0)


def days(first, count):
    dates = [date.fromisoformat(first) + timedelta(days=n) for n in range(count)]
    return pl.DataFrame({"date": dates, "amount": 1.0})


def test_the_newest_period_is_the_time_that_the_latest_dates_add():
    year, quarter = days("2025-01-01", 365), days("2026-01-01", 90)
    assert period_of(year) == ("2025-10-20", "2025-12-31", 73)
    assert period_of(year, quarter) == ("2026-01-01", "2026-03-31", 90)
    assert period_of(year, quarter, days("2020-01-01", 50)) == ("2026-01-01", "2026-03-31", 90)
    assert period_of(year, quarter, days("2026-04-01", 1)) == ("2026-03-05", "2026-04-01", 28)
    assert period_of(year, quarter, quarter.clear()) == ("2026-01-01", "2026-03-31", 90)
    assert period_of(year.clear()) == (None, None, 0)
    mistyped = pl.concat([year, days("2099-01-01", 2)])
    assert period_of(mistyped, quarter) == ("2026-01-01", "2026-03-31", 90)
    undated = quarter.with_columns(date=pl.lit(None, pl.Date))
    assert period_of(year, undated) == (None, None, 90)
    assert period_of(undated) == (None, None, 0)


@pytest.fixture
def served():
    project = Project(month(0, 5000, right=0.95), audit=100)
    project.run()
    return project


def test_each_month_audits_its_new_rows_first_and_shows_a_fall(served):
    for number, right in ((1, 0.95), (2, 0.5)):
        served.renew(50)
        early = served.run()
        assert len(early) <= 5 + 20 * (number == 1)
        served.renew(50)
        served.add(month(number, 400, right))
        asked, period = served.run(), served.found.newest
        assert min(asked[:20]) >= number * 10_000
        assert 20 <= len(asked) <= 25
        assert served.offered >= 25
        assert (period.start, period.rows) == (date(2026, number + 1, 1), 400)
        assert period.audit_answers >= 20
        assert holds(period.accuracy, served.truth(pl.col("item") >= number * 10_000))
        assert holds(served.found.accuracy, served.truth())
        assert period.fallen == (number == 2)


def test_money_is_kept_for_rows_that_come_late_in_the_month(served):
    served.change(options=served.snapshot.options.model_copy(update={"audit": 1000}))
    served.renew(50)
    assert (len(served.run()), served.offered) == (30, 0)
    assert "20 of this month's money is kept" in served.found.notes[-1]
    served.add(month(1))
    assert len(served.run()) == served.found.newest.audit_answers == 20


def test_an_outside_source_is_asked_about_the_rows_that_it_may_see_alone():
    project = Project(month(0).with_columns(shareable=pl.col("item") % 2 == 0), audit=40)
    project.change(rule_systems=(replace(Bank.PRICED, external=True),))
    items = [lookup.item for lookup in project.plan().lookups]
    assert {item % 2 for item in items} == {0}
    made = [(0, item, Bank.PRICED.id, 0) for item in items]
    project.change(lookups=pl.DataFrame(made, LOOKUPS, orient="row"))
    project.run()
    assert project.found.rule_accuracy[0].accuracy == exact_interval(len(items), len(items))


def test_withdrawn_tasks_use_none_of_the_months_share(served):
    served.renew(50)
    served.add(month(1))
    first = served.plan()
    served.change(memo=first.memo)
    assert served.plan().tasks == first.tasks


def test_without_money_new_rows_get_no_figure_and_a_removed_import_takes_its_period_along(served):
    before = served.found
    served.change(budget=served.snapshot.committed)
    served.add(month(1, right=0.2))
    assert (served.run(), served.found.newest) == ([], None)
    served.rows = served.rows.head(5000)
    served.change(imports=(0,), items=5000)
    assert served.run() == []
    assert (served.found.newest, served.found.notes) == (before.newest, [])


def test_skipped_rows_widen_the_periods_interval_and_raise_no_alarm(served):
    served.renew(50)
    served.add(month(1, right=1))
    served.skipped = set(range(10_000, 11_000, 2))
    served.run()
    period = served.found.newest
    assert (period.accuracy.low < 0.5, period.accuracy.high, period.fallen) == (True, 1, False)


def test_a_monthly_budget_goes_on_past_a_target():
    project = Project(month(0, 5000, right=0.98), target_accuracy=0.8)
    project.run()
    assert project.stop == "target"
    project.renew(50)
    project.run()
    assert (project.stop, project.offered > 0) == ("budget", True)


def test_a_released_audit_keeps_its_interval_and_gains_one_by_money(served):
    released = Project(served.rows.with_columns(amount=pl.lit(None, pl.Float64)), audit=100)
    released.run()
    before, released.rows = released.found.accuracy, served.rows
    released.change(memo={"audit": {"version": 1, "asked": 100}}, budget=100 * UNIT)
    assert (released.run(), released.found.accuracy) == ([], before)
    released.change(budget=120 * UNIT)
    assert 0 < len(released.run()) < 15
    assert holds(released.found.by_money.accuracy, released.truth(pl.col("amount")))


def test_trusted_rows_are_never_drawn_and_do_not_flatter_the_rest(served):
    trusted = sorted({*served.snapshot.answers["item"], *range(2500)})
    lines = [(item, ADMIN.id, IMPORTED, "class", 0, "correction") for item in trusted]
    project = Project(month(0, 5000, right=0.5), audit=100)
    project.snapshot = Bank.with_answers(project.snapshot, *lines)
    assert set(project.run()).isdisjoint(trusted)
    assert holds(project.found.accuracy, project.truth())
    assert project.found.accuracy.high < 0.85
    assert project.found.measured_against == ["person"]
    assert f"{len(trusted):,} rows came with trusted labels" in project.found.notes[-1]

    later = Bank.with_answers(served.snapshot, *lines)
    assert len(for_learner(later, AuditState.of(later)).answers) == len(trusted)


@pytest.mark.parametrize("counts", [(95, 100, 12, 20), (3, 4, 9, 9), (0, 5, 0, 2), (1, 9, 7, 8)])
def test_the_test_for_a_fall_is_fishers(counts):
    right_before, before, right_now, now = counts
    table = [[right_now, now - right_now], [right_before, before - right_before]]
    assert chance_of_fall(*counts) == pytest.approx(fisher_exact(table, "less").pvalue)
