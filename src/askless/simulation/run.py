"""`askless simulate`: a whole campaign in one process, scored on a test file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from askless.api.projects import NewProject
from askless.domain.classes import ClassInfo, ClassNames
from askless.domain.frames import named
from askless.domain.groups import summarise_groups, with_groups
from askless.domain.money import to_millionths, to_units
from askless.files.options import ReadOptions
from askless.files.outputs import check_model_folder, replacing
from askless.files.writing import write_table
from askless.learning import cycle
from askless.learning.audit.sizing import describe_audit
from askless.learning.classifier import Classifier
from askless.learning.method import FIELD_COLUMNS, Pool
from askless.learning.snapshot import Snapshot
from askless.report.page import render_report
from askless.report.rule_errors import rule_errors_of
from askless.simulation.annotators import SimulatedPeople, parse_annotators
from askless.simulation.campaign import Campaign, build_pool, run_campaign
from askless.simulation.inputs import Labelled, open_rules, read_labelled, read_pool
from askless.simulation.status import status_of

MODEL_ALONE = "The model alone"
_CURVE_POINTS = 25


@dataclass(frozen=True)
class Outcome:
    """Accuracies are on the test file."""

    spent: float
    answers: int
    lookups: int
    stop_reason: str | None
    model_accuracy: float
    accuracy_with_rules: float | None
    rule_accuracy: dict[str, float]


@dataclass
class Simulation:
    project: NewProject
    pool_file: Path
    test_file: Path
    read_options: ReadOptions
    annotators: Sequence[str] = ()
    curve: list[tuple[float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.classes = tuple(
            ClassInfo(number, new.name, new.description)
            for number, new in enumerate(self.project.classes, start=1)
        )
        self.names = ClassNames.of(self.classes)
        self.rules = open_rules(self.project.rule_systems, self.names)
        self.pool = read_pool(self.pool_file, self.read_options, self.names, self.rules)
        fields = self.pool.rows.select(FIELD_COLUMNS).columns
        self.test = read_labelled(self.test_file, self.read_options, self.names, self.rules, fields)
        options = self.project.options
        self.people = SimulatedPeople(
            parse_annotators(self.annotators),
            self.pool.truth,
            self.pool.rows["text"],
            self.classes,
            options.seed,
        )
        systems = tuple(rules.system for rules in self.rules)
        budget = to_millionths(self.project.budget, "budget")
        self.start = Snapshot(options, self.classes, self.people.annotators, systems, budget)
        dearest = max(annotator.price for annotator in self.people.annotators)
        describe_audit(options, budget, dearest + sum(system.price for system in systems))

    def run(self, out: Path, on_spent: Callable[[float], object]) -> Outcome:
        check_model_folder(out / "model")
        free = [r.class_ids(self.pool.rows, self.names) for r in self.rules if r.system.covers_pool]
        items = self.pool.rows.select("text", "amount", FIELD_COLUMNS).with_columns(free)
        pool = build_pool(items, self.classes, self.project.options)
        test_pool = _beside(pool, self.test, first_item=len(items))
        history = []

        def on_round(campaign: Campaign) -> None:
            self.people.watch(campaign)
            spent = to_units(campaign.snapshot.committed)
            history.append((campaign.snapshot.committed, campaign.plan.findings.accuracy))
            if not self.curve or spent - self.curve[-1][0] >= self.project.budget / _CURVE_POINTS:
                labels = cycle.label(campaign.model, test_pool, self.start.with_only(()))
                self.curve.append((spent, self._accuracy(labels["class_id"])))
            on_spent(spent)

        campaign = run_campaign(pool, self.start, self.people.answer, self._look_up, on_round)
        classifier = Classifier(campaign.model, self.names, self.rules)
        with replacing(out / "model") as draft:
            classifier.save(draft, self.project.options.method, pool.space)
        write_table(self._ledger(campaign), out / "ledger.csv")
        outcome = self._outcome(campaign, classifier)
        curve = dict([*self.curve, (outcome.spent, outcome.model_accuracy)])
        particulars = self.pool.particulars
        _, errors = rule_errors_of(campaign.model, pool, campaign.snapshot, self.names, particulars)
        status = status_of(self.project, self.pool_file.name, pool, campaign, history)
        report = render_report(status, errors, {MODEL_ALONE: list(curve.items())}, simulated=True)
        (out / "report.html").write_text(report, encoding="utf-8")
        return outcome

    def _look_up(self, rule_system: int, items: list[int]) -> list[int | None]:
        return self.rules[rule_system - 1].class_ids(self.pool.rows[items], self.names).to_list()

    def _accuracy(self, class_ids: pl.Series) -> float:
        right = class_ids.eq_missing(self.test.truth).filter(self.test.truth.is_not_null())
        return int(right.sum()) / len(right)

    def _outcome(self, campaign: Campaign, classifier: Classifier) -> Outcome:
        def accuracy_of(labeller: Classifier) -> float:
            ids = {name: class_id for class_id, name in self.names.by_id.items()}
            labels = labeller.label_rows(labeller.consult(self.test.rows)[0])["predicted_label"]
            return self._accuracy(labels.replace_strict(ids, default=None))

        # A remote rule system is paid for each lookup, so it is not asked about the test file.
        local = [
            rules
            for rules in self.rules
            if not rules.spec.is_remote and set(rules.spec.columns) <= set(self.test.columns)
        ]
        return Outcome(
            spent=to_units(campaign.snapshot.committed),
            answers=campaign.ledger["annotator"].count(),
            lookups=campaign.ledger["rule_system"].count(),
            stop_reason=campaign.plan.stop,
            model_accuracy=accuracy_of(classifier.alone()),
            accuracy_with_rules=accuracy_of(replace(classifier, rules=local)) if local else None,
            rule_accuracy={
                rules.system.name: self._accuracy(rules.class_ids(self.test.rows, self.names))
                for rules in local
            },
        )

    def _ledger(self, campaign: Campaign) -> pl.DataFrame:
        people = {annotator.id: annotator.name for annotator in self.start.annotators}
        systems = {system.id: system.name for system in self.start.rule_systems}
        return campaign.ledger.select(
            item_id=self.pool.rows["id"].gather(campaign.ledger["item"]),
            source=pl.coalesce(named("annotator", people), named("rule_system", systems)),
            label=named("class_id", self.names.by_id),
            price=pl.Series(map(to_units, campaign.ledger["price"]), dtype=pl.Float64),
        )


def _beside(pool: Pool, test: Labelled, first_item: int) -> Pool:
    """The test rows with their features, so that each point of the curve encodes nothing."""
    items = with_groups(test.rows.select("text", "amount", FIELD_COLUMNS)).with_columns(
        item=pl.int_range(first_item, first_item + pl.len(), dtype=pl.Int64), shareable=True
    )
    groups = summarise_groups(items.lazy())
    new = groups.filter(~pl.col("group").is_in(pool.features["group"].implode()))
    parts = [pool.features, pool.space.encode(new)] if len(new) else [pool.features]
    return Pool(items.lazy(), pool.space, pl.concat(parts))
