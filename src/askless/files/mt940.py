"""SWIFT MT940 statements, and MT942 interim reports."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import mt940

from askless.domain.money import CURRENCIES
from askless.files import limits
from askless.files.sources import Source
from askless.files.statements import (
    Entry,
    difference,
    joined,
    statement_table,
    turnover,
    with_further,
)
from askless.files.tables import Table

# The library would log the lines that it cannot read, and logs hold no transaction text.
logging.getLogger("mt940").setLevel(logging.CRITICAL)

_TAG = re.compile(r":(2[0158]|13|34|6[01245]|86|90[CD]?|NS)[A-Z]?:")
_ENVELOPE = re.compile(r"-(?:\}.*|XXX)?[\s\x03]*|\x01?\{1:.*")
_CURRENCY = re.compile(r"[CD]?[0-9]{0,6}([A-Z]{3})")
_BALANCE = re.compile(r"([CD])[0-9]{6}[A-Z]{3}([0-9]+\.?[0-9]*)")
_TURNOVER = re.compile(r"[0-9]+[A-Z]{3}([0-9]+\.?[0-9]*)")
_BOOKING = re.compile(r"([0-9]{6}[0-9 ]{0,4})E?(R?[CD][A-Z]?)([0-9,.]+)([A-Z][A-Z0-9 ]{3})(.*)")
_NO_NAME = re.compile(r"[0-9]|REF|MARF|NOTPROVIDED")
_WRAPPED_TIME = re.compile(r"(?<![0-9])[0-2]?[0-9]\n:[0-5][0-9]:[0-5][0-9](?![0-9])")
_NUMBERED = re.compile(r"[0-9]{3}([?>~^<])[0-9]{2}")
_SLASH_CODE = re.compile(
    r"/(NAME|REMI|CNTP|BENM|ORDP|EREF|MARF|CSID|IBAN|BIC|TRTP|ISDT|PREF|ADDR|PURP|RTRN|ULTC|ULTD|"
    r"ULTB|CDTRREFTP|CDTRREF|CD|ISSR|ID|SVCL|IREF|FX|CHGS|EXCH|OCMT|ACCW)(?=/)"
)
# Of the other codes' values, the first word is a reference.
_WORDED_CODES = ("BENM", "ORDP", "ULTC", "ULTD", "ULTB", "ADDR", "RTRN", "ACCW")
_KNOWN_SUBFIELDS = {0, 10, *range(20, 35), 38, *range(60, 64)}
_FULL_LINE = 65
_FULL_SUBFIELD = 27


@dataclass
class _Field:
    line: int
    tag: str
    lines: list[str]


def open_mt940(source: Source) -> Table:
    notes: list[str] = []
    return statement_table(source, "mt940", _entries(source, notes), notes)


def _fields(source: Source) -> Iterator[_Field]:
    field, length = None, 0
    for first, block in source.blocks():
        for line, text in enumerate(block.decode().split("\n"), start=first):
            for piece in text.removeprefix("\x01").split("@@"):  # Some German banks' line end.
                tag = _TAG.match(piece)
                if tag and field and field.tag == "86":
                    around = f"{field.lines[-1][-3:]}\n{piece[:7]}"
                    tag = None if _WRAPPED_TIME.search(around) else tag
                if field and (tag or _ENVELOPE.fullmatch(piece)):
                    yield field
                    field = None
                if tag:
                    field, length = _Field(line, tag[1], []), 0
                if field and piece.strip():
                    field.lines.append(piece[tag.end() :] if tag else piece)
                    if (length := length + len(piece)) > limits.ROW_BYTES:
                        raise source.row_too_long(field.line)
    if field:
        yield field


def _entries(source: Source, notes: list[str]) -> Iterator[Entry]:
    parser = mt940.models.Transactions(options=mt940.Options.all())
    account = currency = opened = opening = None
    entry: Entry | None = None
    details: list[str] = []
    amounts: list[float] = []  # Those of the statement so far
    for field in chain(_fields(source), [_Field(0, "end", [""])]):
        if field.tag in ("86", "NS"):
            details += field.lines if field.tag == "86" else [text[2:] for text in field.lines]
            continue
        if entry:
            whole = _with_details(entry._replace(further_details=None), details)
            yield with_further(whole, entry.further_details)
        entry, details = None, []
        value = field.lines[0].strip()
        if field.tag == "61":
            entry = _entry(source, parser, field)._replace(account=account, currency=currency)
            amounts.append(entry.amount or 0)
        elif field.tag == "25":
            account, amounts = re.sub(rf"(?<=[0-9]) ?(?:{CURRENCIES})$", "", value), []
        elif field.tag in ("60", "34"):
            currency = found[1] if (found := _CURRENCY.match(value)) else None
        notes += _check_sum(field, opening, amounts)
        if field.tag == "60":
            opened, opening, amounts = opened or field.line, _balance(value), []
        elif field.tag == "62":
            opened = opening = None
        elif field.tag in ("34", "13"):  # An interim report needs no closing balance.
            opened = None
    if opened:
        raise source.error("the statement has no closing balance (:62:), so it is cut off", opened)


def _check_sum(field: _Field, opening: float | None, amounts: list[float]) -> list[str]:
    """A note, if the field is a closing balance or a total that the amounts do not give."""
    value = field.lines[0].strip()
    if field.tag == "62" and opening is not None and (stated := _balance(value)) is not None:
        return difference("closing balance", field.line, stated, opening + sum(amounts))
    if field.tag in ("90C", "90D") and (total := _TURNOVER.match(value.replace(",", "."))):
        return turnover(1 if field.tag == "90C" else -1, field.line, float(total[1]), amounts)
    return []


def _balance(value: str) -> float | None:
    found = _BALANCE.match(value.replace(",", "."))
    return float(found[2]) * (-1 if found[1] == "D" else 1) if found else None


def _entry(source: Source, parser: mt940.models.Transactions, field: _Field) -> Entry:
    line, *more = field.lines
    if more and not _BOOKING.match(line):  # It wraps before its amount ends.
        line += more.pop(0)
    rest = ""
    if found := _BOOKING.match(line):
        # The library knows neither a decimal point nor expected credits and debits (EC and ED).
        dates, mark, amount, kind, rest = found.groups()
        line = f"{dates}{mark}{amount.replace('.', ',')}{kind}{rest}"
    parser.transactions.clear()
    try:
        data: dict[str, Any] = parser.parse(f":61:{line}")[0].data
    except (RuntimeError, ValueError, ArithmeticError):
        raise source.error("the transaction (:61:) cannot be read", field.line) from None
    # The customer's reference has 16 characters. Some banks put a name there, or after it.
    rest = rest.partition("//")[0]
    return Entry(
        line=field.line,
        booking_date=data.get("entry_date", data["date"]).isoformat(),
        value_date=data["date"].isoformat(),
        amount=float(data["amount"].amount),
        booking_text=joined(*more) or joined(data["id"], data["customer_reference"]),
        further_details=joined(rest[16:] if _NO_NAME.search(rest[:16]) else rest, *more),
    )


def _with_details(entry: Entry, lines: list[str]) -> Entry:
    # A full line was broken wherever it ran out. The tag may count towards the first.
    full = [
        len(t) == _FULL_LINE or (n == 0 and len(t) + 4 == _FULL_LINE) for n, t in enumerate(lines)
    ]
    lines = [text if is_full else text.rstrip() for text, is_full in zip(lines, full, strict=True)]
    unbroken = "".join(lines).strip()
    if numbered := _NUMBERED.match(unbroken):
        return _with_numbered(entry, unbroken, numbered[1])
    if _SLASH_CODE.match(unbroken):
        return _with_coded(entry, unbroken)
    parts = (text if is_full else f"{text} " for text, is_full in zip(lines, full, strict=True))
    return entry._replace(purpose=joined("".join(parts)))


def _with_numbered(entry: Entry, details: str, mark: str) -> Entry:
    """The German and Polish kind: `166?00GUTSCHRIFT?20purpose?32name`."""
    _, *parts = re.split(rf"{re.escape(mark)}([0-9]{{2}})", details)
    subfields = list(zip(map(int, parts[::2]), parts[1::2], strict=True))

    def text(*numbers: int) -> str | None:
        found = (value for number, value in subfields if number in numbers)
        return joined("".join(v if len(v) >= _FULL_SUBFIELD else f"{v} " for v in found))

    entry = entry._replace(
        counterparty=text(32, 33),
        counterparty_account=text(38) or text(31),
        purpose=text(*range(20, 30), *range(60, 64)),
        booking_text=text(0) or entry.booking_text,
    )
    return with_further(entry, text(*{number for number, _ in subfields} - _KNOWN_SUBFIELDS))


def _with_coded(entry: Entry, details: str) -> Entry:
    """The Dutch kind: `/BENM//NAME/name/REMI/purpose`."""
    _, *parts = _SLASH_CODE.split(details)
    values: dict[str, str] = {}
    names: dict[str, str] = {}
    party = ""
    for code, value in zip(parts[::2], parts[1::2], strict=True):
        values[code] = value[1:]
        party = code if code in ("BENM", "ORDP", "ULTC", "ULTD", "ULTB") else party
        if code == "NAME":
            names[party] = value.strip("/")
    account, _, name, *_ = [*values.get("CNTP", "").split("/"), "", ""]
    side = "ORDP" if (entry.amount or 0) > 0 else "BENM"
    purpose = re.sub(r"^(?:USTD//|STRD/\w*/)", "", values.get("REMI", "")).strip("/")
    entry = entry._replace(
        counterparty=joined(name or names.get(side) or next(iter(names.values()), None)),
        counterparty_account=account or values.get("IBAN"),
        purpose=joined(purpose or values.get("CDTRREF")),
        booking_text=values.get("TRTP") or entry.booking_text,
        end_to_end_reference=values.get("EREF", "").strip("/") or None,
    )
    holders = ("BENM", "ULTC", "ULTB") if side == "ORDP" else ("ORDP", "ULTD")
    rest = (
        value if code in _WORDED_CODES else re.sub(r"^[^/ ]*", "", value)
        for code, value in values.items()
        if code not in ("NAME", "REMI", "CNTP", "TRTP", "CDTRREF", *holders)
    )
    others = (name for code, name in names.items() if code not in holders)
    return with_further(entry, *others, *(joined(text.replace("/", " ")) for text in rest))
