import gzip
import logging
from dataclasses import replace

import pytest

from askless.errors import InvalidInputError, TooLargeError

IBAN = "DE02120300000000202051"


def camt(*entries, prolog=""):
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>{prolog}\n'
        '<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08"><BkToCstmrStmt><Stmt>'
        f"<Acct><Id><IBAN>{IBAN}</IBAN></Id></Acct>\n" + "\n".join(entries) + "\n"
        "</Stmt></BkToCstmrStmt></Document>"
    )


def entry(amount, direction, *details, status="<Cd>BOOK</Cd>", more=""):
    return (
        f'<Ntry><Amt Ccy="EUR">{amount}</Amt><CdtDbtInd>{direction}</CdtDbtInd><Sts>{status}</Sts>'
        f"<BookgDt><Dt>2024-03-14</Dt></BookgDt>{more}<NtryDtls>"
        + "".join(f"<TxDtls>{detail}</TxDtls>" for detail in details)
        + "</NtryDtls></Ntry>"
    )


def parties(debtor, creditor):
    return (
        f"<RltdPties><Dbtr><Pty><Nm>{debtor}</Nm></Pty></Dbtr>"
        f"<Cdtr><Nm>{creditor}</Nm></Cdtr></RltdPties>"
    )


RENT = entry(
    "800.00", "DBIT", parties("Holder", "Müller") + "<RmtInf><Ustrd>Miete</Ustrd></RmtInf>"
)


def test_camt_names_the_counterparty_and_never_the_holder(read):
    invoice = "<Strd><RfrdDocInf><Nb>R-1</Nb></RfrdDocInf><AddtlRmtInf>Kurs</AddtlRmtInf></Strd>"
    result = read(
        camt(
            RENT,
            entry("50", "CRDT", parties("Werk AG", "Holder") + f"<RmtInf>{invoice}</RmtInf>"),
            entry("9.99", "CRDT", parties("Holder", "Gym"), more="<RvslInd>true</RvslInd>"),
            entry("2.50", "DBIT", more="<AddtlNtryInf>Entgelt</AddtlNtryInf>"),
            entry("60", "DBIT", parties("Holder", "Esso"), status="PDNG"),
        )
    )
    assert result.items.select("text", "amount", "account", "line").rows() == [
        ("Müller Miete", -800, IBAN, 3),
        ("Werk AG Kurs R-1", 50, IBAN, 4),
        ("Gym", 9.99, IBAN, 5),
        ("Entgelt", -2.5, IBAN, 6),
    ]
    assert result.summary.pending == 1


def test_each_transaction_of_a_batch_is_an_item(read):
    foreign = (
        '<AmtDtls><TxAmt><Amt Ccy="USD">22</Amt></TxAmt>'
        '<CntrValAmt><Amt Ccy="EUR">20</Amt></CntrValAmt></AmtDtls>'
    )
    batch = entry(
        "25",
        "DBIT",
        '<Amt Ccy="EUR">10</Amt>' + parties("Holder", "A"),
        foreign + parties("Holder", "B"),
        '<Amt Ccy="EUR">5</Amt><CdtDbtInd>CRDT</CdtDbtInd>' + parties("C", "Holder"),
        more="<AcctSvcrRef>REF-2024-1</AcctSvcrRef>",
    )
    assert read(camt(batch)).items.select("id", "text", "amount").rows() == [
        ("REF-2024-1/1", "A", -10),
        ("REF-2024-1/2", "B", -20),
        ("REF-2024-1/3", "C", 5),
    ]


@pytest.mark.parametrize("references", [["NONREF"], ["1"], ["20240314", "20240314"]])
def test_a_reference_that_identifies_nothing_is_no_id(references, read):
    entries = [entry("1", "DBIT", more=f"<AcctSvcrRef>{r}</AcctSvcrRef>") for r in references]
    assert read(camt(*entries)).items["id"].to_list() == [None] * len(references)


@pytest.mark.parametrize(
    "saved",
    [
        camt(RENT).encode("utf-8-sig"),
        ("\n  " + camt(RENT)).encode("utf-8-sig"),
        camt(RENT).replace("UTF-8", "UTF-16").encode("utf-16"),
        camt(RENT).encode("utf-16"),
        camt(RENT).encode("cp1252"),
        camt(RENT).replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        camt(RENT).replace("UTF-8", "IBM852").encode("cp852"),
        gzip.compress(camt(RENT).encode(), mtime=0),
        camt(RENT)
        .replace("<", "<c:")
        .replace("<c:/", "</c:")
        .replace("<c:?", "<?")
        .replace("xmlns", "xmlns:c"),
    ],
)
def test_camt_however_it_was_saved(saved, rows):
    assert rows(saved) == [("Müller Miete", -800, "2024-03-14")]


def test_a_statement_may_have_no_entries(read):
    assert read(camt()).summary.taken == 0


@pytest.mark.parametrize("padding", [0, 300_000])
def test_xml_entities_are_never_expanded(padding, read, save):
    secret = save("secret", "secret.txt")
    entities = f'<!ENTITY a "inner"><!ENTITY b SYSTEM "{secret.as_uri()}">'
    prolog = f"<!--{' ' * padding}--><!DOCTYPE Document [{entities}]>"
    with pytest.raises(InvalidInputError, match="DOCTYPE"):
        read(camt(RENT.replace("Miete", "&a;&b;"), prolog=prolog))


@pytest.mark.parametrize("depth", [70, 10_000])
def test_deep_xml_is_refused(depth, read):
    with pytest.raises(TooLargeError, match="nested"):
        read(camt(entry("1", "DBIT", "<a>" * depth + "</a>" * depth)))


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (camt(RENT)[:-20], "broken or cut off"),
        (camt(entry("1,5", "DBIT")), "line 3: '1,5' is not an amount"),
        (camt(entry("1", "")), "line 3: .* neither credit nor debit"),
        ('<?xml version="1.0"?><Document><Order/></Document>', "not a CAMT"),
        ('<?xml version="1.0"?><Acct/>', "not a CAMT"),
    ],
)
def test_broken_camt(saved, message, read):
    with pytest.raises(InvalidInputError, match=message):
        read(saved)


MT940 = """:20:START
:25:12030000/0012345
:28C:1/1
:60F:C231229EUR100,00
:61:2312290102DR800,NSTONONREF//55
:86:005?00LASTSCHRIFT?20EREF+77 1?21SVWZ+Miete Januar und Nebe
n?22kosten?23Wohnung 2?31DE11?32Müller
:61:2401020102RC5,5NMSCNONREF
:86:079?00STORNO?20123
:62F:D240102EUR705,50
:86:About the statement
-
:20:NEXT
:25:NL71RABO0123456789
:28C:2
:60F:C240102EUR0,00
:61:240103C25,00N102EREF
:86:/EREF/12/BENM//NAME/Holder/ORDP//NAME/Werk B
V/REMI/Loon/ISDT/2024-01-03
:61:240104D1,00NTRFNONREF
:86:/CNTP/NL1/INGBNL2A/Bakker/Delft//REMI/USTD//Brood/
:61:240105D2,00NTRFNONREF
:86:BEA   NR:1 Kiosk
Delft
:62F:C240105EUR22,00
-
"""


@pytest.mark.parametrize(
    "saved",
    [
        MT940,
        MT940.replace("\n", "\r\n").encode("cp1252"),
        MT940.encode("utf-16"),
        "{1:F01BANK}{2:O940}{4:\n" + MT940.replace("\n-\n", "\n-}\n"),
    ],
)
def test_mt940(saved, read, rows):
    assert rows(saved) == [
        ("Müller Miete Januar und Nebenkosten Wohnung 2", -800, "2024-01-02"),
        ("STORNO 123", -5.5, "2024-01-02"),
        ("Werk BV Loon", 25, "2024-01-03"),
        ("Bakker Brood", -1, "2024-01-04"),
        ("BEA NR:1 Kiosk Delft", -2, "2024-01-05"),
    ]
    accounts = ["12030000/0012345"] * 2 + ["NL71RABO0123456789"] * 3
    assert read(saved).items["account"].to_list() == accounts


def test_broken_mt940_names_the_line_and_logs_no_text(read, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InvalidInputError, match=r"line 16: .* cut off"):
        read(MT940[: MT940.rindex(":62F:")])
    with pytest.raises(InvalidInputError, match=r"line 17: .* cannot be read"):
        read(MT940.replace("240103C25", "Secret"))
    assert "Secret" not in caplog.text


def statement(*fields, end=":62F:C240318EUR90,00\n"):
    return ":20:A\n:25:NL01BANK0123EUR\n:28C:1\n:60F:C240313EUR100,00\n" + "\n".join([*fields, end])


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (":61:240314D10,00N0600123456789      ESCHE BV\n:86:Huur", "Huur ESCHE BV"),
        (":61:240314ED10.00NTRFNONREF\nESCHE BV\n:86:Huur", "Huur ESCHE BV"),
        (":61:240314D\n10,NTRFNONREF\n:86:/EREF/7/CHGS/EUR1,/Huur maart", "Huur maart"),
        (":61:240314D10,NTRFNONREF\n:86:Esche 09\n:21:07 Kasse", "Esche 09 :21:07 Kasse"),
        (":61:240314D10,NTRF7\n:86:105?20EREF+1?21Gas?22MREF+2?32Esche?70Nord", "Esche Gas Nord"),
    ],
)
def test_mt940_keeps_every_word(fields, text, read):
    result = read(statement(fields))
    assert result.items.select("text", "amount", "account").rows() == [(text, -10, "NL01BANK0123")]
    assert result.summary.notes == []


def test_camt_keeps_its_additional_information(rows):
    detail = "<RmtInf><Ustrd>Karte</Ustrd></RmtInf><AddtlTxInf>Filiale Nord</AddtlTxInf>"
    saved = camt(entry("1", "DBIT", detail, more="<AddtlNtryInf>Esche</AddtlNtryInf>"))
    assert rows(saved)[0][0] == "Karte Filiale Nord Esche"


def test_statements_say_where_their_sums_are_wrong(read):
    def balance(code, amount):
        kind = f"<Tp><CdOrPrtry><Cd>{code}</Cd></CdOrPrtry></Tp>"
        return f"<Bal>{kind}<Amt>{amount}</Amt><CdtDbtInd>CRDT</CdtDbtInd></Bal>"

    def notes(closing):
        pending = entry("5", "DBIT", status="PDNG")
        return read(
            camt(balance("OPBD", 900), balance("CLBD", closing), RENT, pending)
        ).summary.notes

    assert notes(100) == []
    assert notes(90) == [
        "The amounts add up to 100.00, but the closing balance on line 4 is 90.00."
    ]
    assert "add up to 89.00" in read(statement(":61:240314D11,NTRFNONREF")).summary.notes[0]


GAS = ":61:240315D6,NTRF1\n:86:Gas"


@pytest.mark.parametrize(
    ("as_it_was_read", "written"),
    [
        (":61:240314D4,5N0601\n:86:Huur", ":61:240314D4,5N0600123456789      ESCHE\n:86:Huur"),
        (":61:240314D4,NTRF1\n:86:Huur", ":61:240314D4.99NTRF1\n:86:Huur"),
        (f"{GAS} at\n:25:45 Esche\n{GAS}", f"{GAS} at 10\n:25:45 Esche\n{GAS}"),
    ],
)
def test_what_the_first_release_misread_doubles_no_row(as_it_was_read, written, project):
    project.add(statement(as_it_was_read))
    project.as_first_release()
    old = project.earlier[0]
    project.earlier[0] = replace(old, original=old.original.drop("further_details"))
    assert project.add(statement(written, ":61:240316D7,NTRF1\n:86:New")).added == 1


@pytest.mark.parametrize(
    ("part", "right", "name"),
    [
        ("TtlDbtNtries", 800, "debits"),
        ("TtlCdtNtries", 5, "credits"),
        ("TtlNtries", 805, "entries"),
    ],
)
def test_camt_is_checked_by_its_summary(part, right, name, read):
    def notes(total):
        summary = f"<TxsSummry><{part}><Sum>{total}</Sum></{part}></TxsSummry>"
        return read(camt(summary, RENT, entry("5", "CRDT", parties("Esche", "H")))).summary.notes

    assert notes(right) == []
    assert f"{right}.00, but the total of {name} on line 3 is 900.00" in notes(900)[0]


def test_mt942_is_checked_by_its_totals(read):
    report = f":20:1\n:25:{IBAN}\n:34F:EUR0,\n{GAS}\n:90D:2EUR8,50\n:90C:0EUR0,\n-\n"
    assert read(report).summary.notes == [
        "The amounts add up to 6.00, but the total of debits on line 6 is 8.50."
    ]
