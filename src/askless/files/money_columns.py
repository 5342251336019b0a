"""Which columns make the amount, and what gives it its sign.

A running balance settles both. Without one, names and the look of the cells decide, and what they
leave open is a question.
"""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from askless.files import vocabulary
from askless.files.amounts import likely_amounts
from askless.files.balances import same, steps
from askless.files.options import Layout
from askless.files.profiles import Column
from askless.files.roles import MONEY_ROLES, Search
from askless.files.signs import marks_of, sign_of, signed
from askless.files.sources import quoted

_MOST_COLUMNS = 12
_MOST_MARKS = 12
_FEW_ROWS = 5
_OTHER_USES = vocabulary.TEXT_COLUMNS + vocabulary.CODES


@dataclass(frozen=True)
class _Fit:
    """The columns that explain a balance. `moves` is each row's sign by it; 0 if unknown."""

    columns: tuple[Column, ...]
    fee: Column | None
    balance: Column
    moves: np.ndarray


def find_money(search: Search) -> None:
    options, roles, single = search.options, search.roles, search.roles.single
    roles.flipped = bool(options.flip_signs)
    if not search.table.open_to_guesses or options.amount == "none":
        _learn_marks(search, None)
        return
    given = any(getattr(options, role) for role in ("amount", "debit", "credit"))
    if search.like and search.like.money and not given:
        _as_before(search, search.like)
    named = tuple(search.columns[single[r]] for r in ("amount", "debit", "credit") if r in single)
    figures = [c for c in search.free() if not c.set_apart and c.figures and c.numbers.any()]
    figures = [c for c in figures if c.key not in vocabulary.RUNNING_NUMBER][:_MOST_COLUMNS]
    amounts = [c for c in figures if c.key not in vocabulary.BALANCE + vocabulary.FEE]
    pairs = [pair for pair in combinations([*named, *amounts], 2) if _either_or(*pair)]
    others = [] if given else [*pairs, *((column,) for column in amounts)]
    fit = _best_fit(named, others, figures)
    if fit and fit.fee and options.fee is None:
        single["fee"] = fit.fee.name
    if not given:
        chosen = fit.columns if fit else _by_look(search, named, pairs, amounts)
        if chosen != named:
            _take(search, chosen, fit)
    balances = [fit.balance] if fit else search.named(vocabulary.BALANCE)
    if balances and single.keys() & set(MONEY_ROLES):
        roles.balance = balances[0].name
    if "amount" in single and not single.keys() & {"debit", "credit"}:
        _find_direction(search, fit)
    if fit:
        _find_unbooked(search, fit.balance)
    elif options.fee is None:
        for fee in (column for column in search.named(vocabulary.FEE) if column.numbers.any()):
            roles.notes.append(f"If {quoted(fee.name)} is charged on top, add it with --fee.")


def signed_amounts(search: Search) -> np.ndarray:
    """Those of the first rows, as the roles so far give them."""
    cells = {role: search.columns[name].cells for role, name in search.roles.single.items()}
    read = {role: likely_amounts(cells[role]) for role in MONEY_ROLES if role in cells}
    amounts = signed(read, cells.get("direction"), search.roles, {})
    return np.zeros(len(search.table.head)) if amounts is None else amounts.fill_null(0).to_numpy()


def _as_before(search: Search, like: Layout) -> None:
    """A short file may not show what an earlier one did."""
    roles = search.roles
    for role in (*MONEY_ROLES, "direction"):
        if getattr(search.options, role) is None:
            roles.single.pop(role, None)
            roles.single |= {role: like.money[role]} if role in like.money else {}
    roles.flipped |= like.flipped and search.options.flip_signs is None


def _either_or(one: Column, other: Column) -> bool:
    """Whether rows fill one of the two, but for a few such as totals."""
    first, second = one.numbers != 0, other.numbers != 0
    alone = (first & ~second).any() and (second & ~first).any()
    few = max((first | second).sum() // 10, len(first) > 2)
    return bool(alone and (first & second).sum() <= few and (first | second).mean() > 0.5)


def _best_fit(
    named: tuple[Column, ...], others: list[tuple[Column, ...]], figures: list[Column]
) -> _Fit | None:
    """Of the readings whose sizes are most of some column's steps, the best and then plainest."""
    best, most = None, (0, False, False)
    for balance in figures:
        orders = np.nan_to_num(steps(likely_amounts(balance.cells)))
        needed = int(np.count_nonzero(orders[0])) // 2 + 1
        for columns in filter(None, [named, *others]):
            if balance in columns:
                continue
            values = np.max([abs(column.numbers) for column in columns], axis=0)
            fees = [c for c in figures if c not in (balance, *columns)]
            # Small whole numbers agree by chance, and a usual name takes more than one step.
            sure = columns == named or (not named and any(c.money for c in columns))
            for fee in (None, *fees):
                # A fee is money out, whichever way the amount goes.
                charged = abs(fee.numbers) if fee else 0
                hits = same(abs(orders + charged), values)
                if fee and len(columns) == 1:  # A balance of debt moves against the amounts.
                    hits |= same(-orders, columns[0].numbers - charged) & (values != 0)
                hits &= orders != 0
                counts = hits.sum(axis=1)
                rank = (int(counts.max()), columns == named, fee is None)
                if rank[0] >= max(needed, 1 if sure else 2) and rank > most:
                    moves = np.sign(orders * hits)[counts.argmax()] * (counts[0] != counts[1])
                    best, most = _Fit(columns, fee, balance, moves), rank
    return best


def _by_look(
    search: Search,
    named: tuple[Column, ...],
    pairs: list[tuple[Column, Column]],
    figures: list[Column],
) -> tuple[Column, ...]:
    single = search.roles.single
    if named:  # One side of two may have an unknown name.
        partners = [
            pair for pair in pairs if named[0] in pair and (pair[1].money or len(pairs) < 2)
        ]
        return partners[0] if len(named) == 1 and partners else named
    money = [column for column in figures if column.money]
    if "date" in single or search.table.numbered or any(c.signed for c in money):
        # Foreign amounts and rates are on some rows only, and a copy is no second choice.
        full = [c for c in money if np.count_nonzero(c.numbers) * 2 > len(c.numbers)]
        pairs = [pair for pair in pairs if not money or any(c in money for c in pair)]
        whole = [c for c in full if not any(c in pair for pair in pairs)]
        whole.sort(key=lambda column: column.signed)
        whole = list({abs(c.numbers).tobytes(): c for c in whole}.values())
        if pairs and not any(c.signed for c in whole):
            if len(pairs) == 1:
                return pairs[0]
            whole = money  # Beside two sides, a full column with no signs is likely a balance.
        called = [c for c in whole if any(word in c.key for word in vocabulary.AMOUNT[:2])]
        if found := search.at_most_one("amount", called or whole or money):
            return (found[0],)
    figures = [column for column in figures if not column.constant]
    if figures and (money or "date" in single):
        listed = " or ".join(quoted(column.name) for column in money or figures)
        search.roles.notes.append(f"No amount is used; if it is {listed}, name it with --amount.")
    return ()


def _take(search: Search, columns: tuple[Column, ...], fit: _Fit | None) -> None:
    single = search.roles.single
    before = {single.pop(role): role for role in ("amount", "debit", "credit") if role in single}
    search.roles.flipped = bool(search.options.flip_signs)
    if len(columns) == 1:
        single["amount"] = columns[0].name
        return
    one, other = columns

    def leaning(column: Column) -> tuple[int, float, bool]:
        """Towards money out: by its name, else by the balance, else by its minus signs."""
        name = {"debit": -1, "credit": 1}.get(before.get(column.name, ""), sign_of(column.key))
        moves = np.sign(fit.moves[column.numbers != 0].sum()) if fit else 0
        return -name, -moves, bool(column.numbers.sum() < 0)

    if leaning(one) == leaning(other):
        raise search.unclear(
            f"the amount is in column {quoted(one.name)} or {quoted(other.name)} on each row; "
            "name the one of money out with --debit and the other with --credit"
        )
    credit, debit = sorted(columns, key=leaning)
    single |= {"debit": debit.name, "credit": credit.name}


def _find_direction(search: Search, fit: _Fit | None) -> None:
    options, roles = search.options, search.roles
    amount = search.columns[roles.single["amount"]]
    if options.direction is None and "direction" not in roles.single:
        found = [c for c in [*search.free(), amount] if _gives_signs(search, c, amount, fit)]
        # Known marks come first, then a name such as B/A, then the fewest.
        found.sort(key=lambda c: (not any(map(sign_of, c.marks())), "/" not in c.name, c.distinct))
        search.take("direction", found)
    _learn_marks(search, fit)
    stated = options.direction or options.flip_signs is not None
    if stated or roles.flipped or "direction" in roles.single:
        return
    if not fit:
        if len(amount.numbers) >= _FEW_ROWS and (amount.numbers > 0).mean() > 0.8:
            roles.notes.append("Most amounts are positive; if they are charges, use --flip-signs.")
        return
    agreement = (fit.moves * np.sign(amount.numbers))[fit.moves != 0]
    if len(agreement) and agreement.mean() < -0.8 and np.sign(amount.numbers).sum() > 0:
        roles.flipped = True
        roles.notes.append("The signs are flipped, since the balance falls as the amounts rise.")
    elif not amount.signed and not fit.fee and len(rows := np.flatnonzero(fit.moves < 0)):
        raise search.unclear(
            "the balance falls, but the amount has no minus; name the column that marks money out "
            "with --direction, or take the amounts as they are with --direction none",
            search.table.head_lines[int(rows[0])],
        )


def _gives_signs(search: Search, column: Column, amount: Column, fit: _Fit | None) -> bool:
    marks = marks_of(column.cells, own=column is amount).filter(amount.numbers != 0)
    values = [mark for mark in marks.unique() if mark]
    if not 0 < len(values) <= _MOST_MARKS or column.set_apart or column.key in _OTHER_USES:
        return False
    signs = marks.replace_strict({m: sign_of(m) for m in marks.unique()}).to_numpy()
    figures = amount.numbers[amount.numbers != 0]
    if amount.signed:  # The marks count only if the amounts' own signs are not theirs.
        debits = np.sign(figures[signs < 0]).sum()
        return bool(np.count_nonzero(signs) * 2 > len(signs) and debits > 0)
    hinted = column.key in vocabulary.DIRECTION or {-1, 1} <= set(signs)
    hinted |= bool(re.search("debit|credit", column.key)) and not column.money
    if hinted or all(sign_of(mark) and (len(mark) > 1 or sign_of(mark) < 0) for mark in values):
        return column is not amount or "" in marks
    if fit and (fit.moves < 0).any() and (fit.moves > 0).any():
        learnt = _by_balance(column, fit)
        return len(values) < len(marks) and 0 not in learnt.values()
    short = len(values) in (2, 3) and marks.str.contains(r"^[^0-9]{1,24}$").all()
    if column.key in vocabulary.KIND and 1 < len(values) < len(marks):
        return True
    repeated = len(marks) >= 2 * len(values) or marks.str.len_chars().le(2).all()
    currencies = column.mostly(f"^(?:{vocabulary.CURRENCIES})$")
    lone_words = column.words and sum(c.words for c in search.columns.values()) == 1
    return bool(short and repeated and not currencies and not lone_words)


def _by_balance(column: Column, fit: _Fit) -> dict[str, int]:
    """The sign that the balance gives each mark; 0 if it gives both."""
    rows = pl.DataFrame({"mark": marks_of(column.cells), "move": fit.moves}).filter(fit.moves != 0)
    return {mark: int(mean) for mark, mean in rows.group_by("mark").mean().rows()}


def _learn_marks(search: Search, fit: _Fit | None) -> None:
    """What each value of the direction column means, beyond those that `sign_of` knows."""
    roles, stated = search.roles, search.options.debit_mark
    if "direction" not in roles.single or "amount" not in roles.single:
        if stated:
            raise search.unclear("--debit-mark needs the column of marks; name it with --direction")
        return
    column, amount = (search.columns[roles.single[role]] for role in ("direction", "amount"))
    seen = marks_of(column.cells, own=column is amount).filter(amount.numbers != 0).unique()
    if stated:
        roles.marks = {"*": 1} | {mark.strip().lower(): -1 for mark in stated}
        return
    roles.marks = {m: s for m, s in search.like.marks.items() if m != "*"} if search.like else {}
    if fit and column is not amount:
        roles.marks |= {m: s for m, s in _by_balance(column, fit).items() if s and not sign_of(m)}
    signs = {mark: roles.marks.get(mark) or sign_of(mark) for mark in seen}
    known, unknown = set(signs.values()) - {0}, [mark for mark in signs if not signs[mark]]
    # Where only credits are marked, the rest are debits. And a balance cannot sign its first row.
    if len(known) == 1 and (unknown == [""] or (fit and len(unknown) == 1 and len(signs) == 2)):
        roles.marks[unknown[0]] = -known.pop()


def _find_unbooked(search: Search, balance: Column) -> None:
    """A status in any language: a value that only rows have which leave the balance alone."""
    amounts, balances = signed_amounts(search), likely_amounts(balance.cells)
    for order in steps(balances):
        idle = (amounts != 0) & (balances.is_null().to_numpy() | (order == 0))
        if idle.any() and (same(order, amounts) | idle | np.isnan(order)).all():
            for column in (c for c in search.free() if 1 < c.distinct <= 4 and c.words):
                marks = marks_of(column.cells)
                theirs, booked = set(marks.filter(idle)), set(marks.filter(~idle))
                if len(booked) == 1 < (~idle).sum() and not theirs & booked:
                    search.roles.unbooked[column.name] = sorted(theirs)
