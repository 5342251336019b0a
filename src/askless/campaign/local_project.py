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
from askless.learning.classifier import Classifier
from askless.learning.columns import kinds_of, with_fields
from askless.learning.consulting import Rules
from askless.learning.labels import delivered
from askless.learning.method import FIELD_COLUMNS, Model, Pool
from askless.learning.snapshot import OPEN_LOOKUPS, Annotator, RuleSystem, Snapshot
from askless.loading.catalog import require_columns
from askless.privacy.policy import Policy, check_share_when
from askless.report.page import render_report
from askless.report.rule_errors import rule_errors_of
from askless.sources.direct import DirectSource
from askless.sources.examples import Examples
from askless.sources.outgoing import Dispatch
from askless.sources.prompts import Briefing
from askless.sources.replies import Replies
from askless.sources.rows import rule_rows
from askless.sources.specs import RemoteRules, RuleSpec, check_rule_spec


@dataclass
class LocalProject:
    """Item i is row i of `read`, whose `label` reaches neither the sources nor the learner."""

    settings: NewProject
    read: Transactions
    name: str  # of the rows, for the report
    # By name: sources that are not asked through their spec. Each gives the codes of some items.
    calls: Mapping[str, Callable[[list[int]], pl.Series]] = field(default_factory=dict)
    disclose: Callable[[pl.DataFrame], None] | None = None  # as for `DirectSource`
    history: History = field(default_factory=list)
    unanswered: list[tuple[int, int]] = field(default_factory=list)  # items and rule systems

    def __post_init__(self) -> None:
        self.classes = classes_of(self.settings)
        self.names = ClassNames.of(self.classes)
        self.briefing = Briefing(self.classes, self.settings.guidelines)
        self.systems = rule_systems_of(self.settings.rule_systems, self.names)
        share_when, layouts = self.settings.share_when, [self.read.layout]
        check_share_when(share_when, self.read.original.columns)
        # Simulated vendors alone are no reason to hold rows back: nothing really leaves.
        self._guarded = bool(share_when) or any(system.external for system in self.systems)
        self.policy = Policy((), layouts)
        if self._guarded:
            self.policy = Policy.of_pool(self.read.items, share_when, layouts)
        self._sources = [self._source(new.spec) for new in self.settings.rule_systems]
        self.rules = self._rules(self._sources)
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
        rows = rows.with_columns(*free, self._particulars["currency"])
        if not self._guarded:
            return rows
        outgoing = self.policy.outgoing(self.read.items, self.read.original, self.read.layout)
        return rows.with_columns(shareable=outgoing["text"].is_not_null())

    @cached_property
    def pool(self) -> Pool:
        return rounds.build_pool(self.items, self.classes, self.settings.options)

    def start(self, annotators: tuple[Annotator, ...]) -> Snapshot:
        """Refuses an audit that the budget cannot pay for."""
        options, systems = self.settings.options, self.systems
        budget = to_millionths(self.settings.budget, "budget")
        dearest = max(annotator.price for annotator in annotators)
        describe_audit(options, budget, dearest + sum(system.price for system in systems))
        return Snapshot(options, self.classes, annotators, systems, budget)

    def look_up(self, rule_system: int, items: list[int]) -> list[int | None]:
        rules = self.rules[rule_system - 1]
        if call := self.calls.get(rules.system.name):
            rules = replace(rules, ask=lambda *_: Replies.of(call(items)).answers)
        rows = self.rows[items].with_columns(item=pl.Series(items))
        votes = rules.votes(rows, self.read.layout, self.names).rows()
        said = [rounds.UNANSWERED if reason else class_id for class_id, reason in votes]
        pairs = zip(items, said, strict=True)
        self.unanswered += [(item, rule_system) for item, one in pairs if one == rounds.UNANSWERED]
        return said

    def watch(self, latest: rounds.Round) -> None:
        """Before a plan is bought: keep its accuracy, and renew language models' examples."""
        self.history.append((rounds.spent(latest.snapshot), latest.plan.findings.accuracy))
        for source in self._sources:
            if getattr(source.spec, "examples", 0):
                answers = cycle.without_audit(latest.snapshot).answers.drop_nulls("class_id")
                dispatch = Dispatch(source.spec, self.briefing, self.policy)
                texts = dispatch.example_texts(self.rows[answers["item"]], self.read.layout)
                label = named("class_id", self.names.by_id)
                source.examples = Examples(answers.select("item", text=texts, label=label))

    def labels(self, model: Model, snapshot: Snapshot) -> pl.DataFrame:
        """The columns that an export adds."""
        labels = delivered(cycle.label(model, self.pool, snapshot), self.names)
        return labels.cast({"source": pl.String})

    def classifier(self, model: Model) -> Classifier:
        for source, own in zip(self.predicting, self._sources, strict=True):
            source.examples = own.examples
        rules, layouts = self._rules(self.predicting), [self.read.layout]
        return Classifier(
            model, self.names, rules, layouts=layouts, briefing=self.briefing, policy=self.policy
        )

    def save_model(self, model: Model, folder: Path) -> None:
        with replacing(folder) as draft:
            self.classifier(model).save(draft, self.settings.options.method, self.pool.space)

    def charges(self, snapshot: Snapshot) -> pl.DataFrame:
        failed = pl.DataFrame(self.unanswered, OPEN_LOOKUPS, orient="row")
        return rounds.charges(snapshot).join(failed, failed.columns, "anti", maintain_order="left")

    def ledger(self, snapshot: Snapshot) -> pl.DataFrame:
        """`item`, `source`, `label` and `price`, for each answer and each lookup."""
        people = {annotator.id: annotator.name for annotator in snapshot.annotators}
        systems = {system.id: system.name for system in snapshot.rule_systems}
        charges = self.charges(snapshot)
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
        status = status_of(
            self.settings, self.name, pool, latest, self.charges(snapshot), self.history
        )
        return render_report(status, errors, curves, simulated=simulated)

    @cached_property
    def predicting(self) -> list[DirectSource]:
        """The sources for rows outside the pool. No budget limits those lookups, so a cap does."""

        def cap(spec: RuleSpec, price: int) -> int | None:
            return spec.monthly_cap if isinstance(spec, RemoteRules) and price else None

        return [self._source(one.spec, cap(one.spec, one.system.price)) for one in self.rules]

    def _source(self, spec: RuleSpec, cap: int | None = None) -> DirectSource:
        return DirectSource(spec, self.briefing, self.policy, cap, self.disclose)

    def _rules(self, sources: Sequence[DirectSource]) -> list[Rules]:
        pairs = zip(self.systems, sources, strict=True)
        return [Rules.called_directly(system, source.spec, source) for system, source in pairs]

    @cached_property
    def _particulars(self) -> pl.DataFrame:
        read = self.read
        currency = currencies(read.original.lazy(), read.summary.amount_columns()).collect()
        return currency.hstack(read.items[["account"]])


def classes_of(project: NewProject) -> tuple[ClassInfo, ...]:
    """Numbered as the store would."""
    given = enumerate(project.classes, start=1)
    return tuple(with_parents([ClassInfo(n, c.name, c.description, c.parent) for n, c in given]))


def rule_systems_of(wanted: Sequence[NewRuleSystem], names: ClassNames) -> tuple[RuleSystem, ...]:
    """Checked, numbered and priced as the store would."""
    systems = []
    for number, new in enumerate(wanted, start=1):
        check_rule_spec(new.spec, names.ids)
        price = to_millionths(new.spec.default_price if new.price is None else new.price)
        covers_pool = price == 0 and not new.spec.is_remote
        systems.append(
            RuleSystem(number, new.name, price, covers_pool, external=new.spec.is_restricted)
        )
    return tuple(systems)


def rows_of(read: Transactions, rules: Sequence[Rules], fields: Sequence[str] = ()) -> pl.DataFrame:
    """What the rule systems and the learner read. `fields` are those of another file."""
    columns = dict.fromkeys(column for one in rules for column in one.spec.columns)
    whole = any(one.spec.reads_whole_row for one in rules)
    rows = rule_rows(
        read.items.drop("label"), read.original, read.original.columns if whole else columns
    )
    return with_fields(rows, read.original.lazy(), read.layout, kinds_of(fields))
