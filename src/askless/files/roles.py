"""The part that each of a file's columns plays."""

from dataclasses import dataclass, field

from askless.files.options import FieldKind, Layout, ReadOptions
from askless.files.profiles import Column
from askless.files.sources import quoted
from askless.files.tables import Table
from askless.files.vocabulary import TEXT_COLUMNS, named

MONEY_ROLES = ("amount", "debit", "credit", "fee")
SINGLE_ROLES = ("id", *MONEY_ROLES, "direction", "date", "account", "label")


@dataclass
class Roles:
    """`text` is joined in order, after the payer or payee; `spare` is added if that has no word."""

    single: dict[str, str] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    payer_payee: tuple[str, str] | None = None
    spare: list[str] = field(default_factory=list)
    features: dict[str, FieldKind] = field(default_factory=dict)
    marks: dict[str, int] = field(default_factory=dict)  # The sign of each value of `direction`.
    flipped: bool = False
    balance: str | None = None
    status: list[str] = field(default_factory=list)
    unbooked: dict[str, list[str]] = field(default_factory=dict)  # By column, in lower case.
    account_number: str | None = None
    notes: list[str] = field(default_factory=list)

    def used(self) -> dict[str, list[str]]:
        text = [*(self.payer_payee or ()), *self.text]
        return {"text": text} | {role: [name] for role, name in self.single.items()}

    def names(self) -> list[str]:
        return [name for names in self.used().values() for name in names]


@dataclass
class Search:
    """The roles found so far, and what there is to go by. `like` had the same columns."""

    table: Table
    options: ReadOptions
    like: Layout | None
    columns: dict[str, Column]
    roles: Roles = field(default_factory=Roles)

    def free(self) -> list[Column]:
        features = (n for n in self.roles.features if self.columns[n].key not in TEXT_COLUMNS)
        taken = {*self.roles.names(), *features}
        return [column for name, column in self.columns.items() if name not in taken]

    def named(self, words: tuple[str, ...]) -> list[Column]:
        """The free columns with one of these names, the best name first."""
        return [self.columns[name] for name in named((c.name for c in self.free()), words)]

    def best(self, role: str, found: list[Column]) -> list[Column]:
        """The first of them, unless another has the same name."""
        return self.at_most_one(role, [column for column in found if column.key == found[0].key])

    def take(self, role: str, found: list[Column]) -> None:
        if found:
            self.roles.single[role] = found[0].name

    def at_most_one(self, role: str, found: list[Column]) -> list[Column]:
        if len(found) > 1:
            either = " or ".join(quoted(column.name) for column in found)
            also = ", or --debit and --credit" if role == "amount" else ""
            raise self.unclear(f"the {role} could be column {either}; use --{role}{also}")
        return found

    def unclear(self, cause: str, line: int | None = None) -> Exception:
        head = self.table.head
        shown = [quoted(name) for name in self.table.columns[:30]]
        if self.table.numbered and head.height:
            shown = [f"{n} ({quoted(cell or '')})" for n, cell in enumerate(head.row(0)[:30], 1)]
        return self.table.source.error(f"{cause}. The columns are {', '.join(shown)}", line)
