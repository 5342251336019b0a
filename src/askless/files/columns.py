"""Which column plays which role: as the options say, or else as its name or its cells show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from askless.domain.classes import class_key
from askless.files import vocabulary
from askless.files.amounts import could_be_amounts
from askless.files.dates import could_be_dates
from askless.files.features import is_the_holders, kind_of
from askless.files.options import NO_COLUMN, FieldKind, ReadOptions
from askless.files.sources import quoted
from askless.files.tables import Table
from askless.files.vocabulary import word_key

SINGLE_ROLES = ("id", "amount", "debit", "credit", "direction", "date", "account", "label")

_IBAN = re.compile(
    r"\b[A-Z]{2}[0-9]{2}(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [0-9]{1,3})?)(?![A-Za-z0-9])"
)
_ACCOUNT_CAPTIONS = vocabulary.words(
    "konto, kontonummer, konto nr, girokonto, kreditkarte, account, account number, account no"
)
_ACCOUNT_NUMBER = re.compile(r"[0-9][0-9 *xX-]{3,}[0-9]")


@dataclass
class Roles:
    """`text` is joined in order, after the payer or payee; `spare` is added if that has no word."""

    single: dict[str, str] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)
    payer_payee: tuple[str, str] | None = None
    spare: list[str] = field(default_factory=list)
    status: list[str] = field(default_factory=list)
    features: dict[str, FieldKind] = field(default_factory=dict)
    account_number: str | None = None
    notes: list[str] = field(default_factory=list)

    def used(self) -> dict[str, list[str]]:
        text = [*(self.payer_payee or ()), *self.text]
        return {"text": text} | {role: [name] for role, name in self.single.items()}


def given_names(options: ReadOptions) -> list[str]:
    single = (getattr(options, role) for role in SINGLE_ROLES)
    return [*options.text, *(name for name in single if name and name != NO_COLUMN)]


def assign_roles(table: Table, options: ReadOptions, *, with_text: bool = True) -> Roles:
    return _Assigner(table, options, with_text).assign()


class _Assigner:
    def __init__(self, table: Table, options: ReadOptions, with_text: bool) -> None:
        self.table = table
        self.with_text = with_text
        self.options = options
        self.roles = Roles()
        self.keys = {name: word_key(name) for name in table.columns}
        self.open = {role for role in SINGLE_ROLES if getattr(options, role) is None}

    def assign(self) -> Roles:
        self._take_options()
        if self.table.numbered:
            self._go_by_cells()
        else:
            self._go_by_names()
        self._find_direction()
        roles = self.roles
        if self.with_text and not roles.used()["text"]:
            raise self._unclear("it is unclear which column is the text; name it with --text")
        if roles.payer_payee and not {"amount", "debit", "credit"} & roles.single.keys():
            raise self._unclear(
                "with no amount, it is unclear whether payer or payee is the counterparty; "
                "use --amount or --text"
            )
        roles.status = self._named(vocabulary.STATUS + vocabulary.PENDING_FLAG)
        self._take_features()
        roles.account_number = self.options.account_number
        if "account" in self.open and "account" not in roles.single:
            roles.account_number = _account_above(self.table)
            if roles.account_number:
                roles.notes.append("The account is the one named above the header.")
        return roles

    def _take_options(self) -> None:
        options, error = self.options, self.table.source.error
        self.roles.text = [self._column("text", name) for name in options.text]
        header = self.table.header
        if header and not header.sure and options.text:
            raise self._unclear(
                f"line {header.line} may hold column names or a transaction; "
                f"say which with --header {header.line} or --header 0"
            )
        for role in SINGLE_ROLES:
            if (name := getattr(options, role)) not in (None, NO_COLUMN):
                self.roles.single[role] = self._column(role, name)
        chosen = self.roles.single
        if "amount" in chosen and {"debit", "credit"} & chosen.keys():
            raise error("give either --amount, or --debit and --credit")
        if "account" in chosen and options.account_number:
            raise error("give either --account or --account-number")
        if chosen.get("label") in self.roles.text:
            raise error("the --label column cannot be part of the text")
        if options.amount is not None:
            self.open -= {"debit", "credit"}
        if {"debit", "credit"} & chosen.keys():
            self.open.discard("amount")
        if options.account_number:
            self.open.discard("account")

    def _take_features(self) -> None:
        roles, error = self.roles, self.table.source.error
        holders = {roles.single.get("account"), *(roles.payer_payee or ())}
        for name in (self._column("feature", n) for n in self.options.feature if n != NO_COLUMN):
            if name == roles.single.get("label") or word_key(name) == "label":
                raise error(f"--feature {quoted(name)} is the label, which is what is to be learnt")
            if name in holders or is_the_holders(name):
                raise error(f"--feature {quoted(name)} names the holder, who is never learnt from")
            roles.features[name] = kind_of(self.table.head.get_column(name))

    def _column(self, role: str, given: str) -> str:
        columns = self.table.columns
        for key in (str, class_key, word_key):
            found = [name for name in columns if key(name) == key(given) != ""]
            if len(found) == 1:
                return found[0]
        if given.isdecimal() and 1 <= int(given) <= len(columns):
            return columns[int(given) - 1]
        hint = " (the account itself goes in --account-number)" if role == "account" else ""
        raise self._unclear(f"--{role} {quoted(given)} is not one of its columns{hint}")

    def _named(self, words: Sequence[str]) -> list[str]:
        """The columns that are still free and have one of these names, the best name first."""
        taken = {*self.roles.single.values(), *self.roles.text}
        found = [name for name, key in self.keys.items() if key in words and name not in taken]
        return sorted(found, key=lambda name: words.index(self.keys[name]))

    def _best(self, role: str, words: Sequence[str]) -> list[str]:
        """The column with the best of these names, if there is one."""
        found = self._named(words)
        return self._at_most_one(role, [n for n in found if self.keys[n] == self.keys[found[0]]])

    def _at_most_one(self, role: str, found: list[str]) -> list[str]:
        if len(found) > 1:
            either = " or ".join(map(quoted, found))
            also = ", or --debit and --credit" if role == "amount" else ""
            raise self._unclear(f"the {role} could be column {either}; use --{role}{also}")
        return found

    def _go_by_names(self) -> None:
        usual = {
            "id": vocabulary.ID,
            "amount": vocabulary.AMOUNT,
            "date": vocabulary.DATE,
            "account": vocabulary.ACCOUNT,
        }
        sides = {"debit": vocabulary.DEBIT, "credit": vocabulary.CREDIT}
        if all(map(self._named, sides.values())) or not self._named(vocabulary.AMOUNT):
            usual |= sides
        for role, words in usual.items():
            if self.table.format == "jsonl" and role in self.table.columns:
                words = (role,)  # Other keys are the sender's own.
            if role in self.open and (found := self._best(role, words)):
                self.roles.single[role] = found[0]
        if self.with_text and not self.roles.text:
            self._find_text()
        if "amount" in self.open and not sides.keys() & self.roles.single.keys():
            self._note_unused("amount", self._amount_columns())
        if "date" in self.open:
            self._note_unused("date", self._date_columns())

    def _note_unused(self, role: str, likely: list[str]) -> None:
        if likely and role not in self.roles.single:
            note = f"No {role} is used; if it is column {quoted(likely[0])}, say so with --{role}."
            self.roles.notes.append(note)

    def _find_text(self) -> None:
        roles = self.roles
        if self.table.format == "jsonl" and "text" in self.table.columns:
            roles.text = ["text"]
            return
        description = self._at_most_one("text", self._named(vocabulary.DESCRIPTION))
        purpose = [*description, *sorted(self._named(vocabulary.PURPOSE), key=[*self.keys].index)]
        party = self._best("text", vocabulary.PARTY)
        payer, payee = self._best("text", vocabulary.PAYER), self._best("text", vocabulary.PAYEE)
        if payer and payee and not party:
            roles.payer_payee = payer[0], payee[0]
        else:
            party = party or payee or payer or self._somebody(purpose)
        details = self._named(vocabulary.DETAILS)[:1]
        roles.text = party + (purpose or details)
        if roles.text or roles.payer_payee:
            roles.spare = (details if purpose else []) + self._named(vocabulary.KIND)[:1]

    def _somebody(self, purpose: list[str]) -> list[str]:
        """A column that is just called Name, unless it may be the holder's."""
        found = self._named(vocabulary.SOMEBODY)[:1]
        if not found or not purpose:
            return found
        if self.keys[purpose[0]] == "text":
            return []
        names, purposes = (self.table.head.get_column(n).n_unique() for n in (*found, purpose[0]))
        if names == 1 < purposes - 1 or set(self.keys.values()) & set(vocabulary.HOLDER):
            raise self._unclear(
                f"column {quoted(found[0])} may be the counterparty or the holder; "
                "name the columns of the text with --text"
            )
        return found

    def _go_by_cells(self) -> None:
        if self.with_text and not self.roles.text:
            self.roles.text = self._at_most_one("text", self._text_columns())
        if "date" in self.open and (dates := self._date_columns()):
            self.roles.single["date"] = dates[0]  # A value date follows the booking date.
        if "amount" in self.open and (found := self._at_most_one("amount", self._amount_columns())):
            self.roles.single["amount"] = found[0]

    def _free_cells(self) -> list[pl.Series]:
        taken = {*self.roles.single.values(), *self.roles.text}
        return [c.drop_nulls() for c in self.table.head if c.name not in taken and c.count()]

    def _date_columns(self) -> list[str]:
        return [cells.name for cells in self._free_cells() if _most(could_be_dates(cells))]

    def _amount_columns(self) -> list[str]:
        """Figures, some with a sign or cents; whole numbers alone are more often ids."""
        return [
            cells.name
            for cells in self._free_cells()
            if cells.str.contains(r"[0-9][.,][0-9]|^-[0-9]|\p{Sc}").any()
            and _most(could_be_amounts(cells))
        ]

    def _text_columns(self) -> list[str]:
        return [
            cells.name
            for cells in self._free_cells()
            if _most(cells.str.contains(r"\p{L}{2}") & ~cells.str.contains(r"^\S*[0-9]\S*$"))
            and not _most(could_be_dates(cells) | could_be_amounts(cells))
            and not cells.str.contains(f"^(?:{vocabulary.CURRENCIES})$").all()
            and not cells.str.to_lowercase().is_in(vocabulary.KINDS).all()
        ]

    def _find_direction(self) -> None:
        """A column of debit and credit marks, where the amounts have no sign of their own."""
        single = self.roles.single
        if "direction" not in self.open or "amount" not in single:
            return
        if self.table.head.get_column(single["amount"]).str.contains(r"[-−–(]").any():
            return
        for cells in self._free_cells():
            key = self.keys[cells.name]
            marks = cells.str.to_lowercase().is_in(vocabulary.OUT + vocabulary.IN)
            possible = key in vocabulary.KIND or key.isdecimal()
            if (key in vocabulary.DIRECTION and _most(marks)) or (possible and marks.all()):
                single["direction"] = cells.name
                return

    def _unclear(self, cause: str) -> Exception:
        head = self.table.head
        shown = [quoted(name) for name in self.table.columns[:30]]
        if self.table.numbered and head.height:
            shown = [f"{n} ({quoted(cell or '')})" for n, cell in enumerate(head.row(0)[:30], 1)]
        return self.table.source.error(f"{cause}. The columns are {', '.join(shown)}")


def _most(holds: pl.Series) -> bool:
    return holds.sum() * 2 > len(holds)


def _account_above(table: Table) -> str | None:
    """The one account that the rows above the header name."""
    rows = [row.cells for row in table.header.above] if table.header else []
    found = {iban.replace(" ", "") for row in rows for iban in _IBAN.findall(";".join(row))}
    if not found:
        for cells in rows:
            caption, _, value = ":".join(filter(str.strip, cells)).partition(":")
            number = _ACCOUNT_NUMBER.match(value.lstrip(": "))
            if number and word_key(caption) in _ACCOUNT_CAPTIONS:
                found.add(number[0])
    return found.pop() if len(found) == 1 else None
