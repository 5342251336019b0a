"""A project in one process: its rows, sources and evidence, and what can be made of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from askless.api.projects import NewProject, NewRuleSystem
from askless.campaign import rounds
from askless.campaign.status import History, status_of
from askless.domain.classes import ClassInfo, ClassNames, with_parents
from askless.domain.frames import named
from askless.domain.money import UNIT, to_millionths
from askless.files.currencies import currencies
from askless.files.outputs import replacing
from askless.files.transactions import Transactions
from askless.learning import cycle
from askless.learning.audit.sizing import describe_audit
from askless.learning.classifier import Classifier, Rules
from askless.learning.columns import kinds_of, with_fields
from askless.learning.labels import delivered
from askless.learning.method import FIELD_COLUMNS, Model, Pool
from askless.learning.snapshot import Annotator, RuleSystem, Snapshot
from askless.loading.catalog import require_columns
from askless.report.page import render_report
from askless.report.rule_errors import rule_errors_of
from askless.sources.rows import rule_rows
from askless.sources.specs import check_rule_spec


@dataclass
class LocalProject:
    """Item i is row i of `read`, whose `label` reaches neither the sources nor the learner."""

    settings: NewProject
    read: Transactions
    name: str  # of the rows, for the report
    # By name: sources that are not asked through their spec. Each gives the codes of some items.
    calls: Mapping[str, Callable[[list[int]], pl.Series]] = field(default_factory=dict)
    history: History = field(default_factory=list)

    def __post_init__(self) -> None:
        self.classes = classes_of(self.settings)
        self.names = ClassNames.of(self.classes)
        self.rules = open_rules(self.settings.rule_systems, self.names)
        specs = [rules.spec for rules in self.rules if rules.system.name not in self.calls]
        require_columns(
            (name for spec in specs for name in spec.columns), self.read.original.columns
        )
        self.rows = rows_of(self.read, self.rules)

    @cached_property
    def items(self) -> pl.DataFrame:
        """What the learner is shown."""
        free = [r.class_ids(self.rows, self.names) for r in self.rules if r.system.covers_pool]
        rows = self.rows.select("text", "amount", "date", FIELD_COLUMNS)
        return rows.with_columns(*free, self._particulars["currency"])

    @cached_property
    def pool(self) -> Pool:
        return rounds.build_pool(self.items, self.classes, self.settings.options)

    def start(self, annotators: tuple[Annotator, ...]) -> Snapshot:
        """Refuses an audit that the budget cannot pay for."""
        options, systems = self.settings.options, tuple(rules.system for rules in self.rules)
        budget = to_millionths(self.settings.budget, "budget")
        dearest = max(annotator.price for annotator in annotators)
        describe_audit(options, budget, dearest + sum(system.price for system in systems))
        return Snapshot(options, self.classes, annotators, systems, budget)

    def look_up(self, rule_system: int, items: list[int]) -> list[int | None]:
        rules = self.rules[rule_system - 1]
        if call := self.calls.get(rules.system.name):
            rules = replace(rules, codes=lambda _: call(items))
        return rules.class_ids(self.rows[items], self.names).to_list()

    def note(self, latest: rounds.Round) -> None:
        """Keep the round's measured accuracy, for the report."""
        self.history.append((rounds.spent(latest.snapshot), latest.plan.findings.accuracy))

    def labels(self, model: Model, snapshot: Snapshot) -> pl.DataFrame:
        """The columns that an export adds."""
        labels = delivered(cycle.label(model, self.pool, snapshot), self.names)
        return labels.cast({"source": pl.String})

    def classifier(self, model: Model) -> Classifier:
        return Classifier(model, self.names, self.rules, layouts=[self.read.layout])

    def save_model(self, model: Model, folder: Path) -> None:
        with replacing(folder) as draft:
            self.classifier(model).save(draft, self.settings.options.method, self.pool.space)

    def ledger(self, snapshot: Snapshot) -> pl.DataFrame:
        """`item`, `source`, `label` and `price`, for each answer and each lookup."""
        people = {annotator.id: annotator.name for annotator in snapshot.annotators}
        systems = {system.id: system.name for system in snapshot.rule_systems}
        charges = rounds.charges(snapshot)
        return charges.select(
            "item",
            source=pl.coalesce(named("annotator", people), named("rule_system", systems)),
            label=named("class_id", self.names.by_id),
            price=pl.Series(charges["price"].to_numpy() / UNIT),
        )

    def report(
        self,
        latest: rounds.Round,
        curves: Mapping[str, Sequence[tuple[float, float]]] | None = None,
        *,
        simulated: bool = False,
    ) -> str:
        pool, snapshot = self.pool, latest.snapshot
        _, errors = rule_errors_of(latest.model, pool, snapshot, self.names, self._particulars)
        status = status_of(self.settings, self.name, pool, latest, self.history)
        return render_report(status, errors, curves, simulated=simulated)

    @cached_property
    def _particulars(self) -> pl.DataFrame:
        read = self.read
        currency = currencies(read.original.lazy(), read.summary.amount_columns()).collect()
        return currency.hstack(read.items[["account"]])


def classes_of(project: NewProject) -> tuple[ClassInfo, ...]:
    """Numbered as the store would."""
    given = enumerate(project.classes, start=1)
    return tuple(with_parents([ClassInfo(n, c.name, c.description, c.parent) for n, c in given]))


def open_rules(wanted: Sequence[NewRuleSystem], names: ClassNames) -> list[Rules]:
    """Numbered and priced as the store would."""
    rules = []
    for number, new in enumerate(wanted, start=1):
        check_rule_spec(new.spec, names.ids)
        price = to_millionths(new.spec.default_price if new.price is None else new.price)
        covers_pool = price == 0 and not new.spec.is_remote
        rules.append(
            Rules.called_directly(RuleSystem(number, new.name, price, covers_pool), new.spec)
        )
    return rules


def rows_of(read: Transactions, rules: Sequence[Rules], fields: Sequence[str] = ()) -> pl.DataFrame:
    """What the rule systems and the learner read. `fields` are those of another file."""
    columns = dict.fromkeys(column for one in rules for column in one.spec.columns)
    rows = rule_rows(read.items.drop("label"), read.original, columns)
    return with_fields(rows, read.original.lazy(), read.layout, kinds_of(fields))
