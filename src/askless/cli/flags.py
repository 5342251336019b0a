"""Options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from askless.api.projects import NewProject, NewRuleSystem
    from askless.client import Client, ProjectClient
    from askless.files.options import ReadOptions

Project = Annotated[str, Argument(help="The project's name.", show_default=False)]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
ClassFile = Annotated[Path, Option(help="The classes, one a line or a table with descriptions.")]
TestFile = Annotated[Path, Option(help="Labelled transactions to score on.")]
RuleSpecs = Annotated[
    list[str] | None,
    Option(metavar="SPEC", help="column:NAME, a keyword table, a URL or a settings file."),
]
BaseVectors = Annotated[Path | None, Option(help="Paper: a fastText .bin or .vec to start from.")]


def client() -> "Client":
    from askless.client import Client

    return Client.from_environment()


def project_client(name: str) -> "ProjectClient":
    return client().project(name)


def _text(help: str, metavar: str = "COL") -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


def set_only(**values: Any) -> dict[str, Any]:
    """Leave the defaults to the models that own them."""
    return {name: value for name, value in values.items() if value is not None}


@dataclass
class ReadFlags:
    text: Annotated[list[str] | None, _text("The text; repeat to join several columns.")] = None
    amount: Annotated[str | None, _text("The signed amount, or 'none'.")] = None
    debit: Annotated[str | None, _text("Money out, in place of --amount.")] = None
    credit: Annotated[str | None, _text("Money in, in place of --amount.")] = None
    direction: Annotated[str | None, _text("Marks amounts as debit or credit, or 'none'.")] = None
    date: Annotated[str | None, _text("The booking date, or 'none'.")] = None
    id: Annotated[str | None, _text("The bank's transaction id, or 'none'.")] = None
    account: Annotated[str | None, _text("The holder's account, or 'none'.")] = None
    account_number: Annotated[str | None, _text("The account of all rows.", "NUMBER")] = None
    label: Annotated[str | None, _text("Labels that the bank already has.")] = None
    encoding: Annotated[str | None, _text("If not UTF-8, UTF-16 or Windows-1252.", "NAME")] = None
    separator: Annotated[str | None, _text("What separates fields, or 'tab'.", "CHAR")] = None
    header: Annotated[int | None, _text("The line with the names; 0 if none.", "LINE")] = None
    sheet: Annotated[str | None, _text("A workbook's sheet, by name or number.", "SHEET")] = None
    decimal: Annotated[str | None, _text("The amounts' decimal mark.", "point|comma")] = None
    date_order: Annotated[str | None, _text("For dates like 01/02/24.", "dmy|mdy|ymd")] = None
    matches: Annotated[
        str | None, _text("Rows without id or account that an earlier file has.", "skip|keep")
    ] = None

    every_row: Annotated[bool, Option("--every-row", help="Leave no row out.")] = False

    def options(self) -> "ReadOptions":
        from askless.files.options import ReadOptions

        return ReadOptions(**set_only(**vars(self)))


@dataclass
class ProjectFlags:
    classes: ClassFile
    budget: Annotated[float, Option(help="All that may be spent; an answer costs 1 by default.")]
    rules: RuleSpecs = None
    rule_price: Annotated[
        list[float] | None,
        Option(metavar="P", help="A lookup's price: once for all --rules, or once for each."),
    ] = None
    audit: Annotated[int | None, Option(help="Rows to audit. Default: a fifth of the budget.")] = (
        None
    )
    target_accuracy: Annotated[float | None, Option(help="Stop once the audit shows it.")] = None
    encoder: Annotated[
        str | None, Option(envvar="ASKLESS_ENCODER", help="A model's name, a folder, auto or none.")
    ] = None
    method: Annotated[str | None, _text("The learning method.", "default|paper")] = None
    strategy: Annotated[str | None, _text("How to choose, if not the method's way.", "NAME")] = None
    seed: Annotated[int | None, Option(help="Default: 0.")] = None
    batch_size: Annotated[int | None, Option(help="Tasks in a round. Default: 32.")] = None
    guidelines: Annotated[Path | None, Option(help="A text file to show to annotators.")] = None
    field: Annotated[list[str] | None, _text("A further column that in-house people see.")] = None
    buffer: Annotated[
        int | None, Option(help="Tasks to keep ready; 0 plans only once all are answered.")
    ] = None
    scenario: Annotated[str | None, _text("Paper: full-human, hybrid or full-wsa.", "NAME")] = None
    transfer: Annotated[bool, Option(help="Paper: start from fastText vectors.")] = True
    base_vectors: BaseVectors = None
    first_rows: Annotated[int | None, Option(help="Paper: random rows to start with.")] = None
    batches: Annotated[int | None, Option(help="Paper: batches after the first rows.")] = None

    def new_project(self, name: str) -> "NewProject":
        from askless.api.projects import NewProject
        from askless.files.lists import read_classes

        paper = set_only(
            scenario=self.scenario,
            transfer=self.transfer,
            base_vectors=self.base_vectors and str(self.base_vectors.resolve()),
            first_rows=self.first_rows,
            batches=self.batches,
        )
        options = set_only(
            method=self.method,
            strategy=self.strategy,
            encoder=self.encoder and absolute_if_folder(self.encoder),
            seed=self.seed,
            batch_size=self.batch_size,
            audit=self.audit,
            target_accuracy=self.target_accuracy,
            paper=paper,
        )
        classes = read_classes(self.classes)
        return NewProject(
            **set_only(
                name=name,
                budget=self.budget,
                classes=[{"name": c.name, "description": c.description} for c in classes],
                rule_systems=new_rule_systems(self.rules or [], self.rule_price or []),
                options=options,
                guidelines=self.guidelines and read_guidelines(self.guidelines),
                fields=self.field,
                buffer=self.buffer,
            )
        )


def absolute_if_folder(encoder: str) -> str:
    """The trainer does not share this command's working folder."""
    folder = Path(encoder).expanduser()
    return str(folder.resolve()) if encoder not in ("auto", "none") and folder.is_dir() else encoder


def read_guidelines(path: Path) -> str:
    from askless.files.sources import Source

    return b"".join(block for _, block in Source(path, None).blocks()).decode().strip()


def new_rule_systems(specs: list[str], prices: list[float]) -> "list[NewRuleSystem]":
    from askless.api.projects import NewRuleSystem
    from askless.errors import InvalidInputError
    from askless.sources.specs import parse_rule_spec

    if len(prices) not in (0, 1, len(specs)):
        raise InvalidInputError("Give --rule-price once, or once for each --rules.")
    systems: list[NewRuleSystem] = []
    for position, text in enumerate(specs):
        name, spec = parse_rule_spec(text)
        if any(earlier.spec == spec for earlier in systems):
            raise InvalidInputError(f"The rule system {name!r} is given twice.")
        if any(earlier.name == name for earlier in systems):
            name = f"{name} ({position + 1})"
        price = prices[position % len(prices)] if prices else None
        systems.append(NewRuleSystem(name=name, spec=spec, price=price))
    return systems


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each parameter that is a dataclass into an option for each of its fields."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    spread = [
        inner.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for p in own
        for inner in (
            inspect.signature(p.annotation).parameters.values() if p.name in groups else [p]
        )
    ]

    @wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    gathered.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gathered.__annotations__ = {p.name: p.annotation for p in spread}
    return gathered
