"""ISO 20022 account reports and statements: CAMT.052, .053 and .054, of any version."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from lxml import etree

from askless.errors import InvalidInputError
from askless.files import limits
from askless.files.balances import same
from askless.files.sources import FIRST_CHUNK_BYTES, Source, quoted
from askless.files.statements import (
    Entry,
    difference,
    joined,
    statement_table,
    turnover,
    with_further,
)
from askless.files.tables import Table

_AMOUNT = re.compile(r"[0-9]{1,18}(\.[0-9]*)?|\.[0-9]+")
# Editors change a file's encoding and leave its declaration, so the usual ones are not believed.
_UNUSUAL_ENCODING = re.compile(
    rb"""(?i)\s*<\?xml[^>]*encoding=["'](?!utf|iso-8859-1\b|windows-1252|us-ascii)([\w-]+)"""
)
_TOO_DEEP = etree.XPath(f"boolean({'/'.join(['*'] * (limits.XML_DEPTH - 4))})")
_DOCTYPE = "it has a DOCTYPE, which no statement needs; XML entities are never expanded"
_REMITTANCE = (
    "RmtInf/Ustrd",
    "RmtInf/Strd/AddtlRmtInf",
    "RmtInf/Strd/RfrdDocInf/Nb",
    "RmtInf/Strd/CdtrRefInf/Ref",
)
_NO_NAME = {"NOTPROVIDED", "NOT PROVIDED"}
_FULL_LINE = 140


class _Part:
    """The texts under an element, by their path without namespaces."""

    def __init__(self, element: etree._Element, skip: str = "") -> None:
        self.line: int = element.sourceline
        self.texts: dict[str, list[str]] = {}
        self.skipped: list[etree._Element] = []
        self._collect(element, "", skip)

    def _collect(self, parent: etree._Element, above: str, skip: str) -> None:
        for element in parent.iterchildren("*"):
            name = element.tag.rpartition("}")[2]
            if name == skip:
                self.skipped.append(element)
            elif len(element):
                # Later versions wrap a party in one more element.
                self._collect(element, above if name == "Pty" else f"{above}{name}/", skip)
            elif element.text and not element.text.isspace():
                self.texts.setdefault(above + name, []).append(element.text)
                if name == "Amt":
                    self.texts.setdefault(f"{above}Amt@Ccy", []).append(element.get("Ccy", ""))

    def first(self, *paths: str) -> str | None:
        found = (self.texts[path][0].strip() for path in paths if path in self.texts)
        return next((text for text in found if text.upper() not in _NO_NAME), None)


def open_camt(source: Source) -> Table:
    declared = _UNUSUAL_ENCODING.match(next(source.chunks()))
    if declared and not source.encoding:
        source.use_encoding(declared[1].decode())
    notes: list[str] = []
    return statement_table(source, "camt", _entries(source, notes), notes)


@dataclass
class _Statement:
    """One account's entries so far, and the sums that the bank gives for them."""

    account: str | None = None
    balances: dict[str | None, tuple[int, float]] = field(default_factory=dict)
    summary: _Part | None = None
    amounts: list[float] = field(default_factory=list)
    booked: float = 0.0

    def notes(self) -> Iterator[str]:
        opening = self.balances.get("OPBD") or self.balances.get("PRCD")
        if opening and (closing := self.balances.get("CLBD")):
            yield from difference("closing balance", *closing, opening[1] + self.booked)
        if self.summary is None:
            return
        line = self.summary.line
        for path, sign in (("TtlDbtNtries/Sum", -1), ("TtlCdtNtries/Sum", 1)):
            if stated := _AMOUNT.fullmatch(self.summary.first(path) or ""):
                yield from turnover(sign, line, float(stated[0]), self.amounts)
        # Some banks give the net amount here, where the standard asks for the sum without signs.
        if stated := _AMOUNT.fullmatch(self.summary.first("TtlNtries/Sum") or ""):
            total, sizes = float(stated[0]), sum(map(abs, self.amounts))
            if not same(total, abs(sum(self.amounts))):
                yield from difference("total of entries", line, total, sizes)


def _entries(source: Source, notes: list[str]) -> Iterator[Entry]:
    statement = _Statement()
    for element in _elements(source):
        part = _Part(element, skip="TxDtls")
        if element.tag.endswith("Acct"):
            notes += statement.notes()
            statement = _Statement(part.first("Id/IBAN", "Id/Othr/Id", "Id/PrtryAcct/Id"))
        elif element.tag.endswith("Bal"):
            with suppress(InvalidInputError):  # A broken balance only leaves the sum unchecked.
                kind = part.first("Tp/CdOrPrtry/Cd", "Tp/Cd")
                statement.balances[kind] = part.line, _total(source, part)
        elif element.tag.endswith("TxsSummry"):
            statement.summary = part
        else:
            total = _total(source, part)
            entries = list(_transactions(source, part, statement.account))
            statement.amounts.append(total)
            statement.booked += total if entries[0].status in ("BOOK", None) else 0
            if all(entry.currency == part.first("Amt@Ccy") for entry in entries):
                added = sum(entry.amount or 0 for entry in entries)
                notes += difference("batch's amount", part.line, total, added)
            yield from entries
            element.clear()
    notes += statement.notes()


def _total(source: Source, part: _Part) -> float:
    return _signed(source, part, part.first("Amt"), part.first("CdtDbtInd"))


def _elements(source: Source) -> Iterator[etree._Element]:
    """Each statement's account, and then its balances, sums and entries."""
    parser = etree.XMLPullParser(
        tag=("{*}Acct", "{*}Bal", "{*}TxsSummry", "{*}Ntry"),
        encoding="utf-8",
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    unread = 0
    try:
        for number, piece in enumerate(_pieces(source)):
            if number == 0 and b"<!DOCTYPE" in piece:
                raise source.error(_DOCTYPE)
            parser.feed(piece.removeprefix(codecs.BOM_UTF8).lstrip() if number == 0 else piece)
            unread += len(piece)
            for _, element in parser.read_events():
                unread = 0
                _check(source, element)
                parent = element.getparent()
                if parent is not None and parent.tag.endswith(("Stmt", "Rpt", "Ntfctn")):
                    yield element
            if unread > limits.XML_ENTRY_BYTES:
                largest = limits.size(limits.XML_ENTRY_BYTES)
                raise source.too_large(f"an entry is larger than {largest}")
        root = parser.close()
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise _too_deep(source, error.lineno) from None
        cause = error.msg.partition(", line")[0].strip()
        raise source.error(f"the XML is broken or cut off ({cause})", error.lineno) from None
    _check(source, root)
    if next(root.iter("{*}Stmt", "{*}Rpt", "{*}Ntfctn"), None) is None:
        raise source.error("it is XML, but not a CAMT.052, .053 or .054 statement")


def _pieces(source: Source) -> Iterator[bytes]:
    for chunk in source.utf8():
        for start in range(0, len(chunk), FIRST_CHUNK_BYTES):
            yield chunk[start : start + FIRST_CHUNK_BYTES]


def _check(source: Source, element: etree._Element) -> None:
    if element.getroottree().docinfo.doctype:
        raise source.error(_DOCTYPE)
    if _TOO_DEEP(element):
        raise _too_deep(source, element.sourceline)


def _too_deep(source: Source, line: int) -> Exception:
    return source.too_large(f"the XML is nested more than {limits.XML_DEPTH} deep", line)


def _transactions(source: Source, entry: _Part, account: str | None) -> Iterator[Entry]:
    """One for each transaction of a batch booking, or else one for the entry."""
    currency = entry.first("Amt@Ccy")
    reference = entry.first("AcctSvcrRef")
    whole = Entry(
        line=entry.line,
        transaction_id=reference,
        account=account,
        booking_date=entry.first("BookgDt/Dt", "BookgDt/DtTm", "ValDt/Dt", "ValDt/DtTm"),
        value_date=entry.first("ValDt/Dt", "ValDt/DtTm"),
        amount=_total(source, entry),
        currency=currency,
        booking_text=entry.first("AddtlNtryInf") or _bank_code(entry),
        status=entry.first("Sts/Cd", "Sts", "Sts/Prtry"),
    )
    details = [_Part(element) for element in entry.skipped]
    if not details:
        yield whole
    for number, detail in enumerate(details, start=1):
        direction, part = entry.first("CdtDbtInd"), whole
        if len(details) > 1:
            direction = detail.first("CdtDbtInd") or direction
            amount, own_currency = _own_amount(detail, currency)
            part = whole._replace(
                line=detail.line,
                transaction_id=reference and f"{reference}/{number}",
                amount=_signed(source, detail, amount, direction) if amount else None,
                currency=own_currency,
            )
        returned = entry.first("RvslInd") in ("true", "1") or any(
            path.startswith("RtrInf/") for path in detail.texts
        )
        part = _with_details(part, detail, credit=direction == "CRDT", returned=returned)
        yield with_further(part, entry.first("AddtlNtryInf"))


def _with_details(entry: Entry, detail: _Part, *, credit: bool, returned: bool) -> Entry:
    # A returned payment names the parties of the payment that it undoes.
    side = "Dbtr" if credit != returned else "Cdtr"
    other = "Cdtr" if side == "Dbtr" else "Dbtr"
    holder = detail.first(f"RltdPties/{other}Acct/Id/IBAN")
    if entry.account and holder not in (None, entry.account):
        own = detail.first(f"RltdPties/{side}Acct/Id/IBAN") == entry.account
        unnamed = not any(path.startswith(f"RltdPties/{side}") for path in detail.texts)
        side = other if own or unnamed else side
    remittance = [_unwrapped(detail.texts.get(path, [])) for path in _REMITTANCE]
    extra = detail.first("AddtlTxInf")
    entry = entry._replace(
        counterparty=joined(
            detail.first(f"RltdPties/Ultmt{side}/Nm"), detail.first(f"RltdPties/{side}/Nm")
        ),
        counterparty_account=detail.first(
            f"RltdPties/{side}Acct/Id/IBAN", f"RltdPties/{side}Acct/Id/Othr/Id"
        ),
        purpose=joined(*remittance) or extra,
        booking_text=entry.booking_text or extra or _bank_code(detail),
        end_to_end_reference=detail.first("Refs/EndToEndId"),
    )
    bank = detail.first(f"RltdPties/{side}/Agt/FinInstnId/Nm")
    return with_further(entry, bank, extra, detail.first("RtrInf/AddtlInf"))


def _unwrapped(lines: list[str]) -> str:
    return "".join(line if len(line) == _FULL_LINE else f"{line} " for line in lines)


def _bank_code(part: _Part) -> str | None:
    steps = ("Cd", "Fmly/Cd", "Fmly/SubFmlyCd")
    code = joined(*(part.first(f"BkTxCd/Domn/{step}") for step in steps))
    return code or part.first("BkTxCd/Prtry/Cd")


def _own_amount(detail: _Part, currency: str | None) -> tuple[str | None, str | None]:
    """A transaction's amount and currency: the account's currency, if it is given in that."""
    paths = ("Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/CntrValAmt/Amt", "AmtDtls/InstdAmt/Amt")
    given = [(detail.first(p), detail.first(f"{p}@Ccy")) for p in paths if p in detail.texts]
    return min(given, key=lambda amount: amount[1] != currency, default=(None, currency))


def _signed(source: Source, part: _Part, amount: str | None, direction: str | None) -> float:
    if not _AMOUNT.fullmatch(amount or ""):
        raise source.error(f"{quoted(amount or '')} is not an amount (Amt)", part.line)
    if direction not in ("CRDT", "DBIT"):
        raise source.error("the entry is neither credit nor debit (CdtDbtInd)", part.line)
    return float(f"{'-' if direction == 'DBIT' else ''}{amount}")
