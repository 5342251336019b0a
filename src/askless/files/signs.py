"""One signed amount from a row's figures: sides, marks of debit and credit, and a fee."""

import re

import polars as pl

from askless.files import vocabulary
from askless.files.amounts import finite
from askless.files.roles import Roles
from askless.files.tables import lowered


def marks_of(cells: pl.Series, *, own: bool = False) -> pl.Series:
    """The cells in lower case. An amount's `own` mark is the CR that card statements add."""
    marks = lowered(cells)
    return (marks.str.extract("(cr)$") if own else marks).fill_null("")


def sign_of(mark: str) -> int:
    """-1 for a mark of money out, 1 for one of money in, and 0 for any other."""
    if mark in vocabulary.MARKS:
        return vocabulary.MARKS[mark]
    # Debit and credit are much the same words in many languages. A credit card is no credit.
    out, into = (bool(re.match(stem, mark)) for stem in ("d[eé]b[ei]", "[ck]r[eé]d[ií](?!.*[ck]a)"))
    return into - out


def directions(cells: pl.Series, roles: Roles) -> pl.Series:
    """The sign of each mark, or null. `*` stands for all those that the user did not list."""
    marks = marks_of(cells, own=roles.single["direction"] == roles.single.get("amount"))
    signs = {m: roles.marks.get(m) or roles.marks.get("*") or sign_of(m) for m in marks.unique()}
    return marks.replace_strict(signs, default=0, return_dtype=pl.Int8).replace(0, None)


def signed(
    figures: dict[str, pl.Series], marks: pl.Series | None, roles: Roles, usual: dict[str, int]
) -> pl.Series | None:
    """`figures` are by role. `usual` keeps, from batch to batch, how each side is written."""
    parts = dict(figures)
    amount = parts.pop("amount", None)
    if amount is not None and marks is not None:
        towards = directions(marks, roles)
        for role, sign in (("debit", -1), ("credit", 1)):
            parts.setdefault(role, pl.select(pl.when(towards == sign).then(amount)).to_series())
    for role, side in parts.items():
        # Some banks write a whole side with a minus; the odd one out is a reversal.
        if role not in usual and (side != 0).any():
            usual[role] = -1 if side.sign().sum() < 0 else 1
        parts[role] = side * (usual.get(role, 1) * (1 if role == "credit" else -1))
    if amount is None and not parts:
        return None
    net, fee = pl.lit(amount, pl.Float64), parts.pop("fee", None)
    if parts:
        given = pl.any_horizontal(side.is_not_null() for side in parts.values())
        net = pl.when(given).then(pl.sum_horizontal(parts.values()).round(8)).otherwise(net)
    net = -net if roles.flipped else net
    if fee is not None:
        net = pl.coalesce((net + fee).round(8), net, fee)
    return finite(pl.select(net).to_series())
