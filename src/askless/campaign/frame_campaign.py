"""`askless.Campaign`: a campaign on a pandas or polars frame, with the caller as its annotator."""

import os
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl
from pydantic import ValidationError

from askless.api.projects import NewProject
from askless.campaign import rounds, saving
from askless.campaign.arguments import Classes, class_list, hint, listed, row_ids, split_options
from askless.campaign.frames import take
from askless.campaign.handover import hand_over
from askless.campaign.local_project import LocalProject
from askless.campaign.sources import Source, open_sources
from askless.client import Client, ProjectClient
from askless.domain.classes import class_key
from askless.domain.findings import Findings, Interval
from askless.domain.money import UNIT, money, to_millionths, to_units
from askless.domain.user_frames import Frame, cell_text, is_pandas, like, to_polars
from askless.errors import InvalidInputError, describe_invalid
from askless.files.options import NO_COLUMN, ReadOptions
from askless.files.outputs import check_model_folder
from askless.learning import cycle
from askless.learning.classifier import Classifier
from askless.learning.labels import UNCLASSIFIABLE
from askless.learning.method import Model, Pool
from askless.learning.plan import Plan, StopReason
from askless.learning.snapshot import IS_ANSWER, Annotator, Snapshot
from askless.learning.user_input import read_frame, with_label_columns
from askless.sources.codes import unknown_codes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Campaign", "Source"]

StrPath = str | os.PathLike[str]

_YOU = Annotator(0, "you", price=UNIT, expert=True)
_LARGEST_BATCH = 1_000


class Campaign:
    """Chooses the rows worth labelling, learns from your answers, and labels the rest.

    `classes` is a list, a dict of names and descriptions, or a file. `text` names one column or
    several, and `features` further ones to learn from. `id` names the column whose values `tell`
    takes; without it they are the pandas index's. `sources` are columns, functions or rule
    systems that give cheap labels: see `Source`. An answer costs 1, and by default the `budget`
    would pay for every row. `options` are those of `askless create` and `askless import`, such as
    `audit`, `encoder`, `target_accuracy`, `amount` and `date`.
    """

    stop_reason: StopReason | None = None  # why `ask` last gave no rows
    _frame: Frame
    _snapshot: Snapshot
    _fitted: tuple[Snapshot, Model] | None = None

    def __init__(
        self,
        frame: Frame,
        classes: Classes,
        *,
        text: str | Sequence[str] | None = None,
        id: str | None = None,
        features: str | Sequence[str] = (),
        sources: Any = (),
        budget: float | None = None,
        seed: int = 0,
        **options: Any,
    ) -> None:
        self._classes, new_classes = class_list(classes)
        with _explained():
            given = {"text": text, "id": id, "feature": features, "seed": seed}
            reading, settings = split_options(given | options)
            settings |= {"budget": budget, "classes": new_classes}
            self._open(frame, id, reading, settings, listed(sources))

    def ask(self, count: int = 32) -> Frame:
        """The rows to label next. They stay the next until you `tell` or `skip` them.

        Some are the audit's, drawn at random, which is how accuracy is measured. Fewer rows come
        back if the next depend on these answers, and none at the end: `stop_reason` says why.
        """
        if not isinstance(count, Integral) or count < 1:
            raise InvalidInputError(f"Ask for a whole number of rows from 1, not {count!r}.")
        while (missing := int(count) - len(self._snapshot.open_tasks)) > 0:
            options = self._snapshot.options.model_copy(
                update={"batch_size": min(missing, _LARGEST_BATCH)}
            )
            sized = replace(self._snapshot, options=options)
            latest = rounds.plan_round(self._project.pool, sized, self._model())
            self._project.watch(latest)
            self._snapshot = rounds.accept(latest.plan, self._snapshot, self._project.look_up)
            self.stop_reason = latest.plan.stop
            if latest.is_last:
                break
        return take(self._frame, self._snapshot.open_tasks["item"].head(count).to_list())

    def tell(self, labels: Mapping[Any, Any]) -> None:
        """Give labels by id, as a dict or a pandas Series. If one is wrong, none is taken.

        "unclassifiable" says that nobody can tell, and a missing value says nothing. A later label
        for a row replaces the earlier. Rows that were not asked for may be told too, at no cost.
        """
        if not hasattr(labels, "items") or hasattr(labels, "columns"):
            raise InvalidInputError(
                f"Give a dict of ids and labels, not a {type(labels).__name__}: for a frame, "
                'dict(zip(rows["id"], rows["label"])).'
            )
        said = {self._item(id_): cell_text(label) for id_, label in labels.items()}
        ids = {label: self._class_id(label) for label in set(said.values()) if label}
        self._record(
            (item, "cannot_tell" if ids[label] is None else "class", ids[label])
            for item, label in said.items()
            if label
        )

    def skip(self, ids: Iterable[Hashable]) -> None:
        """Decline rows that were asked for. A skipped audit row widens the measured interval."""
        items, asked = (
            dict.fromkeys(map(self._item, listed(ids))),
            self._snapshot.open_tasks["item"],
        )
        if unasked := items.keys() - set(asked):
            raise InvalidInputError(f"The row {self._ids[min(unasked)]!r} is not being asked for.")
        self._record((item, "skip", None) for item in items)

    def undo(self, ids: Iterable[Hashable]) -> None:
        """Take back what was told or skipped. A row that was asked for is asked for again."""
        items = pl.Series([self._item(id_) for id_ in listed(ids)], dtype=pl.Int64)
        self._snapshot, self.stop_reason = rounds.take_back(items, self._snapshot), None

    def labels(self) -> Frame:
        """The frame with `predicted_label`, `confidence` and `source`, as in an export."""
        labels = self._project.labels(self._model(), self._snapshot)
        return with_label_columns(self._frame, self._as_given(labels, "predicted_label"))

    @property
    def accuracy(self) -> Interval | None:
        """A 95% interval for the share of `labels` that are right; None before any audit answer."""
        return self._findings().accuracy

    @property
    def source_accuracy(self) -> dict[str, Interval]:
        """The same for each source alone, by name. An abstention counts as wrong."""
        names = {system.id: system.name for system in self._snapshot.rule_systems}
        return {names[one.rule_system]: one.accuracy for one in self._findings().rule_accuracy}

    @property
    def spent(self) -> float:
        return to_units(rounds.spent(self._snapshot))

    @property
    def budget(self) -> float:
        return to_units(self._snapshot.budget)

    @budget.setter
    def budget(self, total: float) -> None:
        if (budget := to_millionths(total, "budget")) < self._snapshot.committed:
            committed = money(to_units(self._snapshot.committed))
            raise InvalidInputError(f"The budget cannot be less than the {committed} in use.")
        self._project.settings.budget = to_units(budget)
        self._snapshot, self.stop_reason = replace(self._snapshot, budget=budget), None

    @property
    def model(self) -> Classifier:
        """The classifier for new rows, as `askless.load_model` would give it."""
        return self._project.classifier(self._model())

    def ledger(self) -> Frame:
        """`item_id`, `source`, `label` and `price`, for each answer and each lookup."""
        lines = self._as_given(self._project.ledger(self._snapshot), "label")
        ids = [self._ids[item] for item in lines["item"]]
        table = like(self._frame, lines.drop("item"))
        if is_pandas(table):
            table.insert(0, "item_id", ids)
            return table
        return table.insert_column(
            0, self._frame[str(self._id)].gather(lines["item"]).alias("item_id")
        )

    def plot(self, axes: "Axes | None" = None) -> "Axes":
        """Draw the measured accuracy against what has been spent."""
        from askless.campaign.plot import plot_accuracy

        now = (rounds.spent(self._snapshot), self.accuracy)
        return plot_accuracy([*self._project.history, now], self.source_accuracy, axes)

    def write_report(self, path: StrPath) -> None:
        """Write a project's report, as one HTML file."""
        latest = rounds.plan_round(self._project.pool, self._snapshot, self._model())
        # The plan is only read for its findings: none of it is bought.
        seen = replace(latest, plan=Plan(stop=self.stop_reason, findings=latest.plan.findings))
        Path(path).write_text(self._project.report(seen), encoding="utf-8")

    def save_model(self, folder: StrPath) -> None:
        """Write a folder for `askless.load_model` and `askless predict`."""
        check_model_folder(Path(folder))
        self._project.save_model(self._model(), Path(folder))

    def save(self, folder: StrPath) -> None:
        """Write all that `load` needs, but for the frame, functions and remote sources."""
        project, snapshot = self._project, self._snapshot
        sources = [
            saving.SavedSource(
                name=new.name,
                price=new.price,
                batch=new.name in self._functions and self._functions[new.name].batch,
                spec=None
                if new.spec.is_remote or new.name in self._functions
                else new.spec.model_dump(mode="json"),
            )
            for new in project.settings.rule_systems
        ]
        manifest = saving.Manifest(
            rows=saving.fingerprint(self._ids, project.rows["text"]),
            classes=self._classes,
            id=self._id,
            reading=project.read.layout.options,
            settings=project.settings.model_dump(mode="json", exclude={"name", "rule_systems"}),
            sources=sources,
            committed=snapshot.committed,
            round=snapshot.round,
            memo=snapshot.memo,
            history=project.history,
            unanswered=project.unanswered,
        )
        saving.write(Path(folder), manifest, project.pool, snapshot)

    @classmethod
    def load(cls, folder: StrPath, frame: Frame, *, sources: Any = ()) -> Self:
        """Resume from `save`, with the same frame, and the same functions and remote sources."""
        saved, self = saving.read_manifest(Path(folder)), cls.__new__(cls)
        self._classes = list(saved.classes)
        with _explained():
            columns = to_polars(frame).columns
            again = saving.restore_sources(saved.sources, listed(sources), columns)
            self._open(frame, saved.id, saved.reading, saved.settings, again)
        project = self._project
        if saving.fingerprint(self._ids, project.rows["text"]) != saved.rows:
            raise InvalidInputError(
                f"The campaign in {folder} was made from other rows. Give a frame with the same "
                "ids and texts, in the same order."
            )
        space, features, evidence = saving.read_state(Path(folder), project.settings.options.method)
        project.pool = Pool(rounds.as_pool_items(project.items), space, features)
        project.history, project.unanswered = saved.history, saved.unanswered
        self._snapshot = replace(
            self._snapshot,
            committed=saved.committed,
            round=saved.round,
            memo=saved.memo,
            **evidence,
        )
        return self

    def to_project(
        self, name: str, *, budget: float, client: Client | None = None
    ) -> ProjectClient:
        """Make a project of a running askless, with these rows and with your answers as trusted.

        `budget` is what the project may spend from now on. It is not started.
        """
        for system in self._snapshot.rule_systems:
            if system.name in self._functions and not system.covers_pool:
                message = f"The function {system.name!r} was left out: a server cannot call it."
                warnings.warn(message, stacklevel=2)
        answers = self._snapshot.answers.filter(IS_ANSWER)
        with _explained():
            return hand_over(self._project, answers, name, budget, client)

    def __repr__(self) -> str:
        answers = len(self._snapshot.answers.filter(IS_ANSWER))
        return (
            f"<Campaign: {len(self._ids):,} rows, {len(self._classes):,} classes, "
            f"{answers:,} answers, {money(self.spent)} spent>"
        )

    def _open(
        self,
        frame: Frame,
        id_column: str | None,
        reading: ReadOptions,
        settings: dict[str, Any],
        sources: list[Any],
    ) -> None:
        table = to_polars(frame)
        # A copy, so that what the caller later does to their frame cannot move a row.
        self._frame = frame.copy() if is_pandas(frame) else table
        self._id, self._ids = id_column, row_ids(self._frame, id_column)
        self._items = {id_: item for item, id_ in enumerate(self._ids)}
        read = read_frame(table, reading.model_copy(update={"id": id_column or NO_COLUMN}))
        systems, self._functions = open_sources(sources, table.columns)
        if settings["budget"] is None:
            prices = [new.spec.default_price if new.price is None else new.price for new in systems]
            settings = settings | {"budget": round(len(table) * (1 + sum(prices)), 6)}
        project = NewProject(name="campaign", rule_systems=systems, **settings)
        free = [new.name for new in systems if new.name in self._functions and not new.price]
        said = [self._functions[name].codes(self._frame) for name in free]
        read = replace(read, original=read.original.with_columns(said))
        calls = {name: partial(self._call, name) for name in self._functions.keys() - free}
        self._project = LocalProject(project, read, "the frame", calls)
        self._snapshot = self._project.start((_YOU,))
        for rules in self._project.rules:
            if not rules.spec.is_remote and rules.system.name not in calls:
                self._warn_of_unknown(
                    rules.system.name, rules.ask(self._project.rows, None)["code"]
                )

    def _call(self, name: str, items: list[int]) -> pl.Series:
        codes = self._functions[name].codes(take(self._frame, items))
        self._warn_of_unknown(name, codes)
        return codes

    def _warn_of_unknown(self, name: str, codes: pl.Series) -> None:
        spec = next(rules.spec for rules in self._project.rules if rules.system.name == name)
        if unknown := unknown_codes(codes, spec, self._project.names.ids):
            warnings.warn(
                f"The source {name!r} gives labels that are not classes, such as "
                f"{next(iter(unknown))!r}. It is taken to abstain on those rows.",
                stacklevel=4,
            )

    def _model(self) -> Model:
        if self._fitted is None or self._fitted[0] is not self._snapshot:
            self._fitted = self._snapshot, cycle.fit(self._project.pool, self._snapshot)
        return self._fitted[1]

    def _findings(self) -> Findings:
        systems = [system.id for system in self._snapshot.rule_systems]
        return cycle.measure(self._model(), self._project.pool, self._snapshot, systems)

    def _record(self, lines: Iterable[tuple[int, str, int | None]]) -> None:
        schema = {"item": pl.Int64, "kind": pl.String, "class_id": pl.Int64}
        said = pl.DataFrame(list(lines), schema, orient="row")
        snapshot = rounds.take_back(said["item"], self._snapshot)
        purposes = snapshot.open_tasks.unique("item").select("item", "purpose")
        replies = said.join(purposes, on="item", how="left", maintain_order="left").with_columns(
            pl.col("purpose").fill_null("correction"), annotator=_YOU.id, worker=pl.lit("")
        )
        self._snapshot = rounds.record(replies.cast(rounds.REPLIES), snapshot)

    def _item(self, id_: Any) -> int:
        if isinstance(id_, Hashable) and id_ in self._items:
            return self._items[id_]
        raise InvalidInputError(f"No row has the id {id_!r}. The first has {self._ids[0]!r}.")

    def _class_id(self, label: str) -> int | None:
        names, key = self._project.names, class_key(label)
        if key not in names.ids and key != UNCLASSIFIABLE:
            near = hint(label, list(names.by_id.values()))
            raise InvalidInputError(f"{label!r} is not one of the classes.{near}")
        return names.ids.get(key)

    def _as_given(self, table: pl.DataFrame, column: str) -> pl.DataFrame:
        """Classes that were given as numbers come back as numbers, null where there is none."""
        as_numbers = isinstance(self._classes[0], int)
        return table.cast({column: pl.Int64}, strict=False) if as_numbers else table


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InvalidInputError(describe_invalid(error.errors())) from None
