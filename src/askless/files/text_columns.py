"""Which columns make the text: the counterparty, then the purpose, and never the holder."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import permutations

import numpy as np
import polars as pl

from askless.errors import InvalidInputError
from askless.files import vocabulary
from askless.files.money_columns import signed_amounts
from askless.files.profiles import Column
from askless.files.roles import Search
from askless.files.sources import quoted

_ENOUGH_ROWS = 20  # With fewer, a file is no reason to depart from an earlier one.
_MOST_CATEGORIES = 30
_ACCOUNT_NUMBER = r"^[A-Z]{0,6}[0-9][0-9A-Z -]{7,}$"


def find_text(search: Search) -> None:
    roles, table = search.roles, search.table
    if table.format == "jsonl" and "text" in search.columns:
        roles.text = ["text"]
        return
    party, purpose = _by_name(search)
    roles.text = [column.name for column in party + purpose]
    spare = search.named(vocabulary.DETAILS)[:1] + search.named(vocabulary.KIND)[:1]
    # A column that is just called text was put together for this purpose.
    prepared = any(column.key == "text" and column.distinct for column in purpose)
    if table.open_to_guesses and not prepared:
        _add_by_content(search, party, purpose)
        spare += [column for column in _worded(search) if not column.constant]
    if not roles.used()["text"]:
        raise search.unclear("it is unclear which column is the text; name it with --text")
    roles.spare = list(dict.fromkeys(c.name for c in spare if c.name not in roles.text))


def pair_sides(search: Search) -> None:
    """Where --text names both payer and payee, the sign still picks the counterparty."""
    roles, like = search.roles, search.like
    if len(roles.text) < 2 or (like and like.options.text == roles.text and not like.payer_payee):
        return  # A project that joined the two goes on doing so.
    unaided = replace(search, roles=replace(roles, text=[], notes=[]))
    with suppress(InvalidInputError):
        find_text(unaided)
    if (pair := unaided.roles.payer_payee) and set(pair) <= set(roles.text):
        roles.payer_payee, roles.text = pair, [name for name in roles.text if name not in pair]


def _by_name(search: Search) -> tuple[list[Column], list[Column]]:
    def names(words: tuple[str, ...]) -> list[Column]:
        """A counterparty that is an account number names nobody."""
        found = [c for c in search.named(words) if not c.mostly(_ACCOUNT_NUMBER)]
        return search.best("text", found)

    purpose = search.at_most_one("text", search.named(vocabulary.DESCRIPTION))
    purpose += [column for column in search.free() if column.key in vocabulary.PURPOSE]
    party, payer, payee = map(names, (vocabulary.PARTY, vocabulary.PAYER, vocabulary.PAYEE))
    if payer and payee and not party:
        party = _counterparty(search, payer[0], payee[0])
    else:
        party = party or payee or payer or _somebody(search, purpose)
    return party, purpose or search.named(vocabulary.DETAILS)[:1]


def _counterparty(search: Search, payer: Column, payee: Column) -> list[Column]:
    """The amount's sign picks one of the two. With no sign, the one that stays is the holder."""
    amounts = signed_amounts(search)
    signed = search.roles.single.keys() & {"debit", "credit", "direction"} or (amounts < 0).any()
    if not signed and payer.constant and payee.distinct > 1:
        return [payee]
    if not signed and (payee.distinct > 1 or "amount" not in search.roles.single):
        raise search.unclear(
            "with no signed amount, it is unclear whether payer or payee is the counterparty; "
            "use --amount, --direction or --text"
        )
    search.roles.payer_payee = payer.name, payee.name
    return []


def _somebody(search: Search, purpose: list[Column]) -> list[Column]:
    """A column that is just called Name, unless it may be the holder's."""
    found = search.named(vocabulary.SOMEBODY)[:1]
    if not found or not purpose:
        return found
    if purpose[0].key == "text":
        return []
    name = found[0]
    holders = [c for c in search.columns.values() if c.key in vocabulary.HOLDER]
    one_each = any(c.pairs_with(name) == c.cells.n_unique() for c in holders)
    if one_each or (name.constant and purpose[0].distinct > 2):
        raise _holder_or_not(search, name)
    return found


def _add_by_content(search: Search, party: list[Column], purpose: list[Column]) -> None:
    """Columns of words that say as much as the named ones, where those leave something out."""
    roles, like = search.roles, search.like
    if not roles.single.keys() & {"date", "amount", "debit", "credit"}:
        return
    if not party and not roles.payer_payee:
        roles.payer_payee = (like and like.payer_payee) or _changing_sides(search)
    named = [column for column in party + purpose if column.distinct and not column.constant]
    complete = bool(roles.payer_payee or set(named) & set(party)) and set(named) & set(purpose)
    worded = [c for c in _worded(search) if not c.constant and c.key not in vocabulary.KIND]
    worded = [c for c in worded if c.key not in vocabulary.BOOKING_TYPE or not named]
    if not named and not worded and not roles.used()["text"]:
        worded = _worded(search)[:1]
    least = 0.8 * min((c.variety for c in named), default=0)
    added = [] if complete else _telling(search, [c for c in worded if c.variety >= least])
    if like and (earlier := like.used.get("text")):
        if len(search.table.head) < _ENOUGH_ROWS and (named or len(earlier) > len(roles.text)):
            added = []
        added += [column for column in search.free() if column.name in earlier]
    # Description 1, Description 2 and so on belong together.
    stems = {_stem(c) for c in [*purpose, *added, *worded] if c.key[-1:].isdecimal()}
    stems |= {column.key for column in party + purpose + added}
    numbered = [c for c in search.free() if _stem(c) in stems - {""} and not c.figures]
    if new := [c for c in search.free() if c in added or c in numbered]:
        # Beside them, a description that never changes is the account's.
        varied = any(column.distinct > 1 for column in new)
        kept = party + [column for column in purpose if not (column.constant and varied)]
        roles.text = [column.name for column in kept + new]
        if not like:
            listed = ", ".join(quoted(column.name) for column in new)
            roles.notes.append(f"The text takes the words in {listed}; --text chooses others.")


def _telling(search: Search, columns: list[Column]) -> list[Column]:
    """Without those that hold a category. One that may hold the holder's name is a question."""
    if len(columns) < 2 or len(search.table.head) < _ENOUGH_ROWS:
        return columns
    before = search.like.used.get("text", []) if search.like else []
    kept: list[Column] = []
    for column in columns:
        few = column.distinct <= _MOST_CATEGORIES and column.variety <= 0.2
        few &= column.name not in before
        if few and _may_be_the_holder(search, column, columns):
            raise _holder_or_not(search, column)
        if few and any(_sorts(search, column, earlier) for earlier in kept):
            search.roles.notes.append(
                f"The text leaves out {quoted(column.name)}, which looks like a category; "
                "--text chooses others."
            )
        else:
            kept.append(column)
    return kept


def _sorts(search: Search, category: Column, words: Column) -> bool:
    """Whether rows with the same words have one category, but for a few."""
    rows = search.table.head.drop_nulls(words.name)
    distinct, pairs = rows.n_unique(words.name), rows.n_unique([words.name, category.name])
    repeats = len(rows) - distinct
    return category.distinct < distinct and repeats >= 10 * max(pairs - distinct, 1)


def _may_be_the_holder(search: Search, name: Column, worded: list[Column]) -> bool:
    """A name for each account on every row, whose owners both pay and earn, or share payees."""
    accounts = (c for c in search.columns.values() if c.mostly(_ACCOUNT_NUMBER) and not c.dates)
    one_each = any(c.pairs_with(name) == c.distinct <= 2 * name.distinct for c in accounts)
    if name.cells.has_nulls() or not one_each:
        return False
    both_ways = name.pairs_with(Column(pl.Series(signed_amounts(search) < 0))) > 1.5 * name.distinct
    return both_ways or any(c.pairs_with(name) > 1.5 * c.cells.n_unique() for c in worded)


def _holder_or_not(search: Search, name: Column) -> Exception:
    either = f"column {quoted(name.name)} may be the counterparty or the holder"
    return search.unclear(f"{either}; name the columns of the text with --text")


def _worded(search: Search) -> list[Column]:
    """The free columns of words, but for those with another known use."""
    others = vocabulary.PAYER + vocabulary.PAYEE + vocabulary.SOMEBODY + vocabulary.CODES
    free = (c for c in search.free() if c.name not in search.roles.unbooked)
    free = (c for c in free if not re.search("add?res|city|country", c.key))
    return [c for c in free if not c.set_apart and c.key not in others and c.words]


def _changing_sides(search: Search) -> tuple[str, str] | None:
    """Payer and payee: one name fills the first on money out, and the second on money in."""
    amounts = signed_amounts(search)
    for payer, payee in permutations(_worded(search)[:10], 2):
        paying, paid = (
            set(column.cells.gather(np.flatnonzero(amounts * sign > 0)))
            for column, sign in ((payer, -1), (payee, 1))
        )
        if len(paying) == 1 and paying == paid != {None} and not payer.cells.equals(payee.cells):
            return payer.name, payee.name
    return None


def _stem(column: Column) -> str:
    return re.sub(r"[0-9]+$", "", column.key)
