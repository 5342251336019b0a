"""Which column plays which role: as the options say, or else as its cells and its name show."""

import re

from askless.domain.classes import class_key
from askless.files import vocabulary
from askless.files.answer_files import ITEM_COLUMNS, is_answers_file
from askless.files.money_columns import find_money
from askless.files.options import NO_COLUMN, Layout, ReadOptions
from askless.files.profiles import Column
from askless.files.roles import SINGLE_ROLES, Roles, Search
from askless.files.sources import quoted
from askless.files.tables import Table
from askless.files.text_columns import find_text, pair_sides
from askless.files.vocabulary import word_key

_IBAN = re.compile(
    r"\b[A-Z]{2}[0-9]{2}(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [0-9]{1,3})?)(?![A-Za-z0-9])"
)
_ACCOUNT_CAPTIONS = vocabulary.words(
    "konto, kontonummer, konto nr, girokonto, kreditkarte, account, account number, account no"
)
_ACCOUNT_NUMBER = re.compile(r"[0-9][0-9 *xX-]{3,}[0-9]")


def given_names(options: ReadOptions) -> list[str]:
    single = (getattr(options, role) for role in SINGLE_ROLES)
    return [*options.text, *(name for name in single if name and name != NO_COLUMN)]


def assign_roles(
    table: Table, options: ReadOptions, like: Layout | None = None, *, with_text: bool = True
) -> Roles:
    search = Search(table, options, like, {cells.name: Column(cells) for cells in table.head})
    roles = search.roles
    _take_options(search)
    if is_own := is_answers_file(table.columns):
        _take_own_names(search)
    else:
        _take_usual_names(search)
        roles.status = [c.name for c in search.named(vocabulary.STATUS + vocabulary.PENDING_FLAG)]
    if options.date is None and "date" not in roles.single and table.open_to_guesses:
        # Pending rows may lack the booking date, and a value date follows it.
        dates = [c for c in search.free() if c.dates and len(c.filled) * 2 > len(c.cells)]
        search.take("date", dates)
    roles.features = {
        name: search.columns[name].kind
        for name in (_column(search, "feature", n) for n in options.feature if n != NO_COLUMN)
    }
    if not is_own:
        find_money(search)
    if with_text and not roles.text:
        find_text(search)
    elif with_text:
        pair_sides(search)
    _check_features(search)
    roles.account_number = options.account_number
    if options.account is None and not roles.account_number and "account" not in roles.single:
        roles.account_number = _account_above(table)
        if roles.account_number:
            roles.notes.append("The account is the one named above the header.")
    return roles


def _take_options(search: Search) -> None:
    options, roles, error = search.options, search.roles, search.table.source.error
    roles.text = [_column(search, "text", name) for name in options.text]
    header = search.table.header
    if header and not header.sure and options.text:
        raise search.unclear(
            f"line {header.line} may hold column names or a transaction; "
            f"say which with --header {header.line} or --header 0"
        )
    for role in SINGLE_ROLES:
        if (name := getattr(options, role)) not in (None, NO_COLUMN):
            roles.single[role] = _column(search, role, name)
    if "amount" in roles.single and {"debit", "credit"} & roles.single.keys():
        raise error("give either --amount, or --debit and --credit")
    if "account" in roles.single and options.account_number:
        raise error("give either --account or --account-number")
    if roles.single.get("label") in roles.text:
        raise error("the --label column cannot be part of the text")


def _column(search: Search, role: str, given: str) -> str:
    columns = search.table.columns
    for key in (str, class_key, word_key):
        found = [name for name in columns if key(name) == key(given) != ""]
        if len(found) == 1:
            return found[0]
    if given.isdecimal() and 1 <= int(given) <= len(columns):
        return columns[int(given) - 1]
    hint = " (the account itself goes in --account-number)" if role == "account" else ""
    raise search.unclear(f"--{role} {quoted(given)} is not one of its columns{hint}")


def _take_own_names(search: Search) -> None:
    """An exported answer's further columns have no say in how its item is read."""
    roles, options = search.roles, search.options
    roles.text = roles.text or ["text"]
    for role in set(ITEM_COLUMNS).intersection(SINGLE_ROLES):
        if getattr(options, role) is None and not (role == "account" and options.account_number):
            roles.single[role] = role


def _take_usual_names(search: Search) -> None:
    options, single = search.options, search.roles.single
    usual = {"id": vocabulary.ID, "date": vocabulary.DATE}
    if not options.account_number:
        usual["account"] = vocabulary.ACCOUNT
    sides = {"debit": vocabulary.DEBIT, "credit": vocabulary.CREDIT}
    if options.amount is None:
        if all(map(search.named, sides.values())) or not search.named(vocabulary.AMOUNT):
            usual |= sides
        if not sides.keys() & single.keys():
            usual["amount"] = vocabulary.AMOUNT
    for role, words in usual.items():
        if search.table.format == "jsonl" and role in search.columns:
            words = (role,)  # Other keys are the sender's own.
        if getattr(options, role) is None:
            found = search.named(words)
            if role not in ("id", "account"):  # Valuta is a date, or else a currency.
                found = [c for c in found if c.key == role or not c.mostly(r"^\p{L}[^0-9]*$")]
                found.sort(key=lambda column: not column.distinct)
            search.take(role, search.best(role, found))


def _check_features(search: Search) -> None:
    roles, error = search.roles, search.table.source.error
    holders = {roles.single.get("account"), *(roles.payer_payee or ())}
    for name in roles.features:
        if name == roles.single.get("label") or word_key(name) == "label":
            raise error(f"--feature {quoted(name)} is the label, which is what is to be learnt")
        if name in holders or search.columns[name].of_the_holder:
            raise error(f"--feature {quoted(name)} names the holder, who is never learnt from")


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
