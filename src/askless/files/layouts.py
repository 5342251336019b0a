"""Remembering how files were read, so that the next with the same columns is read alike."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from askless.errors import InvalidInputError
from askless.files.columns import given_names
from askless.files.formats import open_table
from askless.files.headers import Expected
from askless.files.options import FIELD_OPTIONS, NO_COLUMN, OPENING_OPTIONS, Layout, ReadOptions
from askless.files.roles import MONEY_ROLES, SINGLE_ROLES, Roles
from askless.files.sources import Source, quoted
from askless.files.tables import Table
from askless.files.vocabulary import TRANSACTION_COLUMNS, word_key

READ_AGAIN = "To read an earlier import in another way, use `askless imports reread`."

# These say something about one file, and nothing about the next.
_FORGOTTEN = {"account_number", "label", "trusted", "matches"}
# Giving one of a set replaces whichever of them is remembered.
_ALTERNATIVES = ({"amount", "debit", "credit"}, {"account", "account_number"})


@dataclass(frozen=True)
class Opened:
    """`options` are those given, on top of those that `like` remembers."""

    table: Table
    options: ReadOptions
    like: Layout | None = None


def open_as_remembered(
    path: Path, name: str | None, options: ReadOptions, layouts: Sequence[Layout]
) -> Opened:
    """Of `layouts` with the file's columns, the last counts."""
    latest = {frozenset(layout.columns): layout for layout in _remembered(layouts, options)}
    # A header that has been seen before is as sure as one of usual names.
    seen = {word_key(column) for columns in latest for column in columns if not column.isdecimal()}

    def opened(like: Layout | None) -> Opened:
        merged = options if like is None else on_top(options, like.options)
        if merged.encoding != options.encoding and _is_unicode(path):
            merged.encoding = None
        source = Source(path, name, merged.encoding)
        expected = Expected(TRANSACTION_COLUMNS | seen, given_names(merged), merged.header)
        table = open_table(source, expected, separator=merged.separator, sheet=merged.sheet)
        return Opened(table, merged, like)

    def as_one_of(candidates: list[Layout]) -> Opened | None:
        for layout in reversed(candidates):
            with suppress(InvalidInputError):
                if set((found := opened(layout)).table.columns) == set(layout.columns):
                    return found
        return None

    special = [layout for layout in latest.values() if _has_opening(layout)]
    try:
        plain = opened(None)
    except InvalidInputError:
        if found := as_one_of(special):
            return found
        raise
    like, header = latest.get(frozenset(plain.table.columns)), plain.table.header
    if like is None:
        # Without a header, any file of that width would seem to have the same columns.
        headed = header is None or header.sure
        return as_one_of([s for s in special if not (headed and s.options.header == 0)]) or plain
    recoded = as_one_of([like]) if like.options.encoding else None
    return recoded or Opened(plain.table, on_top(options, like.options), like)


def on_top(given: ReadOptions, earlier: ReadOptions) -> ReadOptions:
    """The options given, and the earlier ones where those say nothing."""
    said = stated(given)
    replaced = {name for names in _ALTERNATIVES if names & said.keys() for name in names}
    kept = {name: value for name, value in stated(earlier).items() if name not in replaced}
    return ReadOptions(**kept | said)


def stated(options: ReadOptions) -> dict[str, Any]:
    return options.model_dump(exclude_defaults=True)


def layout_of(columns: list[str], roles: Roles, options: ReadOptions) -> Layout:
    """Columns go by their names, since the next file may have them in another order."""
    said = {name: value for name, value in stated(options).items() if name not in _FORGOTTEN}
    named = {role: roles.single.get(role, NO_COLUMN) for role in SINGLE_ROLES if role in said}
    used = roles.used()
    listed = {"text": used["text"] if options.text else [], "feature": list(roles.features)}
    return Layout(
        columns=columns,
        options=ReadOptions(**said | named | listed),
        money={r: name for r, name in roles.single.items() if r in (*MONEY_ROLES, "direction")},
        marks=roles.marks,
        flipped=roles.flipped,
        payer_payee=roles.payer_payee,
        features=roles.features,
        used={
            field: [column for role in roles_of for column in used.get(role, ())]
            for field, roles_of in FIELD_OPTIONS.items()
            if field != "label"
        },
    )


def differences(one: Layout, other: Layout) -> list[str]:
    """The fields that the two read in different ways, as far as both are recorded."""
    ways = {"amount": (one.decimal, other.decimal), "date": (one.date_order, other.date_order)}
    clashing = {field for field, (a, b) in ways.items() if a and b and a != b}
    if len({(x.money.get("debit"), x.flipped, *x.options.debit_mark) for x in (one, other)}) > 1:
        clashing.add("amount")
    return [
        field
        for field, columns in one.used.items()
        if columns != other.used.get(field, columns) or field in clashing
    ]


def layout_notes(
    layout: Layout, given: ReadOptions, opened: Opened, earlier: Sequence[Layout]
) -> Iterator[str]:
    said = stated(given)
    taken = {name: value for name, value in stated(opened.options).items() if name not in said}
    if flags := [
        f"--{name.replace('_', '-')} {quoted(value)}".removesuffix(" 'True'")
        for name, values in taken.items()
        for value in (values if isinstance(values, list) else [values])
    ]:
        yield f"Read like an earlier file with these columns: {' '.join(flags)}."
    alike = (old for old in _remembered(earlier, given) if set(old.columns) == set(layout.columns))
    fields = dict.fromkeys(field for old in alike for field in differences(layout, old))
    if fields:
        what = " and ".join(fields)
        yield f"An earlier file with these columns had its {what} read differently. {READ_AGAIN}"


def _remembered(layouts: Sequence[Layout], options: ReadOptions) -> list[Layout]:
    """A push says in full how it is to be read: it neither teaches nor learns."""
    return [old for old in layouts if not (old.options.every_row or options.every_row)]


def _has_opening(layout: Layout) -> bool:
    return not stated(layout.options).keys().isdisjoint(OPENING_OPTIONS)


def _is_unicode(path: Path) -> bool:
    """Whether the file itself shows that it is UTF-8 or UTF-16."""
    source = Source(path)
    with suppress(InvalidInputError):
        for _ in source.utf8():
            if source.encoding:
                return source.encoding.startswith("utf")
    return False
