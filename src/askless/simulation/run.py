"""`askless simulate`: a whole campaign in one process, scored on a test file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from askless.api.projects import NewProject
from askless.campaign.local_project import LocalProject, classes_of, rows_of
from askless.domain.classes import ClassNames
from askless.domain.groups import summarise_groups, with_groups
from askless.domain.money import to_units
from askless.files.options import ReadOptions
from askless.files.outputs import check_model_folder
from askless.files.writing import write_table
from askless.learning import cycle
from askless.learning.classifier import Classifier
from askless.learning.method import FIELD_COLUMNS, Pool
from askless.simulation.annotators import SimulatedPeople, parse_annotators
from askless.simulation.campaign import Run, run_campaign
from askless.simulation.inputs import read_labelled

MODEL_ALONE = "The model alone"
_CURVE_POINTS = 25
_DISCLOSURES = "disclosures.csv"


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
    test_lookups: int  # in remote sources, for the test file; they are outside the budget


@dataclass
class Simulation:
    project: NewProject
    pool_file: Path
    test_file: Path
    read_options: ReadOptions
    annotators: Sequence[str] = ()
    ask_remote: bool = False  # about the test file too; such lookups cost real money
    curve: list[tuple[float, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._disclosed: list[pl.DataFrame] = []
        classes = classes_of(self.project)
        self.names = ClassNames.of(classes)
        read, truth = read_labelled(self.pool_file, self.read_options, self.names)
        self.local = LocalProject(self.project, read, self.pool_file.name, disclose=self._disclose)
        self.test, self.test_truth = read_labelled(
            self.test_file, self.read_options, self.names, is_test=True
        )
        fields = self.local.rows.select(FIELD_COLUMNS).columns
        self.test_rows = rows_of(self.test, self.local.rules, fields)
        self.people = SimulatedPeople(
            parse_annotators(self.annotators),
            truth,
            read.items["text"],
            classes,
            self.project.options.seed,
        )
        self.start = self.local.start(self.people.annotators)

    def run(self, out: Path, on_spent: Callable[[float], object]) -> Outcome:
        check_model_folder(out / "model")
        out.mkdir(parents=True, exist_ok=True)
        (out / _DISCLOSURES).unlink(missing_ok=True)
        local, self._out = self.local, out
        test_pool = _beside(local.pool, self.test_rows, first_item=len(local.rows))

        def on_round(run: Run) -> None:
            self.people.watch(run)
            local.watch(run)
            spent = to_units(run.snapshot.committed)
            if not self.curve or spent - self.curve[-1][0] >= self.project.budget / _CURVE_POINTS:
                labels = cycle.label(run.model, test_pool, self.start.with_only(()))
                self.curve.append((spent, self._accuracy(labels["class_id"])))
            on_spent(spent)

        end = run_campaign(local.pool, self.start, self.people.answer, local.look_up, on_round)
        local.save_model(end.model, out / "model")
        ledger = local.ledger(end.snapshot)
        ids = local.rows["id"].gather(ledger["item"]).alias("item_id")
        write_table(ledger.select(ids, pl.exclude("item")), out / "ledger.csv")
        outcome = self._outcome(end)
        curve = dict([*self.curve, (outcome.spent, outcome.model_accuracy)])
        report = local.report(end, {MODEL_ALONE: list(curve.items())}, simulated=True)
        (out / "report.html").write_text(report, encoding="utf-8")
        return outcome

    def _accuracy(self, class_ids: pl.Series) -> float:
        right = class_ids.eq_missing(self.test_truth).filter(self.test_truth.is_not_null())
        return int(right.sum()) / len(right)

    def _outcome(self, end: Run) -> Outcome:
        def accuracy_of(labeller: Classifier) -> float:
            evidence = labeller.consult(self.test_rows, self.test.layout).evidence
            return self._accuracy(labeller.decide(evidence)["class_id"])

        classifier, charges = self.local.classifier(end.model), self.local.charges(end.snapshot)
        columns = set(self.test.summary.columns)
        usable = [rules for rules in classifier.rules if set(rules.spec.columns) <= columns]
        local = [rules for rules in usable if not rules.spec.is_remote]
        asked = usable if self.ask_remote else local
        together = accuracy_of(replace(classifier, rules=asked)) if asked else None
        return Outcome(
            spent=to_units(end.snapshot.committed),
            answers=charges["annotator"].count(),
            lookups=charges["rule_system"].count(),
            stop_reason=end.plan.stop,
            model_accuracy=accuracy_of(classifier.alone()),
            accuracy_with_rules=together,
            rule_accuracy={
                rules.system.name: self._accuracy(rules.class_ids(self.test_rows, self.names))
                for rules in local
            },
            test_lookups=sum(source.lookups for source in self.local.predicting),
        )

    def _disclose(self, rows: pl.DataFrame) -> None:
        """Written before the rows leave, so that a run that breaks off keeps its record."""
        self._disclosed.append(rows.select(item_id="id", fields=pl.col("fields").list.join(" ")))
        write_table(pl.concat(self._disclosed), self._out / _DISCLOSURES)


def _beside(pool: Pool, test: pl.DataFrame, first_item: int) -> Pool:
    """The test rows with their features, so that each point of the curve encodes nothing."""
    items = with_groups(test.select("text", "amount", FIELD_COLUMNS)).with_columns(
        item=pl.int_range(first_item, first_item + pl.len(), dtype=pl.Int64), shareable=True
    )
    groups = summarise_groups(items.lazy())
    new = groups.filter(~pl.col("group").is_in(pool.features["group"].implode()))
    parts = [pool.features, pool.space.encode(new)] if len(new) else [pool.features]
    return Pool(items.lazy(), pool.space, pl.concat(parts))
