"""Made-up rows in the layouts of real banks, read with no option."""

import pytest

from askless.errors import InvalidInputError

IBAN = "DE02120300000000202051"
SHOP = ("Bäckerei Korn Brötchen", -4.5, "2024-03-14")
PAY = ("Werk AG Lohn März", 2100.0, "2024-03-01")

GERMAN = {
    "Sparkasse": (
        "Auftragskonto;Buchungstag;Valutadatum;Buchungstext;Verwendungszweck;Glaeubiger ID;"
        "Beguenstigter/Zahlungspflichtiger;Kontonummer/IBAN;Betrag;Waehrung;Info\n"
        f"{IBAN};15.03.24;15.03.24;KARTE;Tanken;;Esso;DE11;-60,00;EUR;Umsatz vorgemerkt\n"
        f"{IBAN};14.03.24;14.03.24;KARTE;EREF+77 1MREF+M-9SVWZ+Brötchen;;Bäckerei Korn;DE12;-4,50;"
        "EUR;Umsatz gebucht\n"
        f"{IBAN};01.03.24;02.03.24;LOHN;Lohn März;;Werk AG;DE13;2100,00;EUR;Umsatz gebucht\n"
    ),
    "DKB": (
        f'"Girokonto";"{IBAN}"\n""\n"Kontostand vom 15.03.2024:";"3.600,00 €"\n""\n'
        "Buchungsdatum;Wertstellung;Status;Zahlungspflichtige*r;Zahlungsempfänger*in;"
        "Verwendungszweck;Umsatztyp;IBAN;Betrag (€)\n"
        "15.03.24;;Vorgemerkt;Holder;Esso;Tanken;Ausgang;DE11;-60\n"
        "14.03.24;14.03.24;Gebucht;Holder;Bäckerei Korn;Brötchen;Ausgang;DE12;-4,5\n"
        "01.03.24;01.03.24;Gebucht;Werk AG;Holder;Lohn März;Eingang;DE13;2.100\n"
    ),
    "ING": (
        "Umsatzanzeige;Datei erstellt am: 15.03.2024 10:00\n\nIBAN;DE02 1203 0000 0000 2020 51\n"
        "Kontoname;Girokonto\nKunde;Holder\nSaldo;2.095,50;EUR\n\n"
        "In der CSV-Datei finden Sie alle gebuchten Umsätze, aber keine vorgemerkten.\n\n"
        "Buchung;Valuta;Auftraggeber/Empfänger;Buchungstext;Verwendungszweck;Saldo;Währung;"
        "Betrag;Währung\n"
        "14.03.2024;14.03.2024;Bäckerei Korn;Lastschrift;Brötchen;2.095,50;EUR;-4,50;EUR\n"
        "01.03.2024;01.03.2024;Werk AG;Gehalt;Lohn März;2.100,00;EUR;2.100,00;EUR\n"
    ),
    "Postbank": (
        f"Umsätze\nKonto;Filial-/Kontonummer;IBAN;Währung\nGiro;100 123 00;{IBAN};EUR\n\n"
        "1.3.2024 - 15.3.2024\nLetzter Kontostand;;;;0,00;EUR\n"
        "Buchungstag;Wert;Umsatzart;Begünstigter / Auftraggeber;Verwendungszweck;"
        "IBAN / Kontonummer;Betrag;Soll;Haben;Währung\n"
        "14.3.2024;14.3.2024;Karte;Bäckerei Korn;Brötchen;DE12;;-4,5;;EUR\n"
        "1.3.2024;1.3.2024;SEPA;Werk AG;Lohn März;DE13;2.100;;2.100;EUR\n"
        "Kontostand;15.3.2024;;;2.095,50;EUR\n"
    ),
    "Commerzbank": (
        "Buchungstag;Wertstellung;Umsatzart;Buchungstext;Betrag;Währung;IBAN Kontoinhaber;"
        "Kategorie\n"
        f"14.03.2024;14.03.2024;Lastschrift;Bäckerei Korn Brötchen End-to-End-Ref.: 77;-4,50;EUR;"
        f"{IBAN};Essen\n"
        f"01.03.2024;01.03.2024;Gutschrift;Werk AG Lohn März;2100,00;EUR;{IBAN};Einnahmen\n"
    ),
    "comdirect": (
        f';\n"Umsätze Girokonto {IBAN}";"Zeitraum: 30 Tage";\n"Neuer Kontostand";"97,93 EUR";\n\n'
        '"Buchungstag";"Wertstellung (Valuta)";"Vorgang";"Buchungstext";"Umsatz in EUR";\n'
        '"offen";"--";"Karte";"Auftraggeber: Esso Buchungstext: Tanken";"-60,00";\n'
        '"14.03.2024";"14.03.2024";"Karte";"Empfänger: Bäckerei KornKto/IBAN: DE12 BLZ/BIC: X '
        ' Buchungstext: Brötchen";"-4,50";\n'
        '"01.03.2024";"01.03.2024";"Übertrag";"Auftraggeber: Werk AG Buchungstext: Lohn März";'
        '"2.100,00";\n\n"Alter Kontostand";"0,00 EUR";\n'
    ),
    "Volksbank": (
        f"Volksbank eG\n\nUmsatzanzeige\nKonto:;{IBAN}\n\n"
        "Buchungstag;Valuta;Auftraggeber/Zahlungsempfänger;Empfänger/Zahlungspflichtiger;"
        "Konto-Nr.;Vorgang/Verwendungszweck;Kundenreferenz;Währung;Umsatz; \n"
        '14.03.2024;14.03.2024;Holder;Bäckerei Korn;12;"Brötchen";;EUR;4,50;S\n'
        '01.03.2024;01.03.2024;Holder;Werk AG;13;"Lohn\nMärz";;EUR;2.100,00;H\n\n'
        "01.03.2024;;;;;;Anfangssaldo;EUR;0,00;H\n15.03.2024;;;;;;Endsaldo;EUR;2.095,50;H\n"
    ),
}

OTHERS = {
    "N26": (
        "Date,Payee,Account number,Transaction type,Payment reference,Amount (EUR),"
        "Amount (Foreign Currency)\n"
        "2024-03-14,Bäckerei Korn,DE12,MasterCard Payment,Brötchen,-4.5,-4.9\n"
        "2024-03-01,Werk AG,DE13,Income,Lohn März,2100.0,\n"
    ),
    "Revolut": (
        "Type,Product,Started Date,Completed Date,Description,Amount,Fee,Currency,State,Balance\n"
        "CARD_PAYMENT,Current,2024-03-15 09:00:00,,Esso,-60.00,0.00,EUR,PENDING,\n"
        "CARD_PAYMENT,Current,2024-03-15 09:00:00,,Hotel,-1.00,0.00,EUR,REVERTED,\n"
        "CARD_PAYMENT,Current,2024-03-13 9:00:00,2024-03-14 8:00:00,Bäckerei Korn Brötchen,-4.50,"
        "0.00,EUR,COMPLETED,5\n"
        "TOPUP,Current,2024-03-01 09:00:00,2024-03-01 09:00:00,Werk AG Lohn März,2100.00,0.00,EUR,"
        "COMPLETED,9\n"
    ),
    "Monzo": (
        "Transaction ID,Date,Time,Type,Name,Category,Amount,Local amount,Description\n"
        "tx_1,14/03/2024,08:00:00,Card payment,Bäckerei Korn,Eating out,-4.50,-4.50,Brötchen\n"
        "tx_2,01/03/2024,08:00:00,Bacs,Werk AG,Income,2100.00,2100.00,Lohn März\n"
    ),
    "Starling": (
        "Date,Counter Party,Reference,Type,Amount (GBP),Balance (GBP)\n"
        ",Opening Balance,,,,0.00\n14/03/2024,Bäckerei Korn,Brötchen,CHIP & PIN,-4.50,1\n"
        "01/03/2024,Werk AG,Lohn März,FASTER PAYMENT,2100.00,2\n"
    ),
    "Lloyds": (
        "Transaction Date,Transaction Type,Sort Code,Account Number,Transaction Description,"
        "Debit Amount,Credit Amount,Balance,\n"
        "14/03/2024,DEB,'11-22-33,0123,Bäckerei Korn Brötchen,4.50,,1.00\n"
        "01/03/2024,BGC,'11-22-33,0123,Werk AG Lohn März,,2100.00,2.00\n"
    ),
    "Nationwide": (
        '"Account Name:","Flex ****123"\n"Account Balance:","£5.00"\n\n'
        '"Date","Transaction type","Description","Paid out","Paid in","Balance"\n'
        '"14 Mar 2024","Visa","Bäckerei Korn Brötchen","£4.50","","£1.00"\n'
        '"01 Mar 2024","Credit","Werk AG Lohn März","","£2,100.00","£2.00"\n'
    ),
    "Chase": (
        "Details,Posting Date,Description,Amount,Type,Balance,Check or Slip #\n"
        'DEBIT,03/14/2024,"Bäckerei Korn Brötchen",-4.50,DEBIT_CARD,1.00,,\n'
        'CREDIT,03/01/2024,"Werk AG Lohn März",2100.00,ACH_CREDIT,2.00,,\n'
    ),
    "Bank of America": (
        'Description,,Summary Amt.\nBeginning balance as of 03/01/2024,,"0.00"\n'
        'Total credits,,"2,100.00"\n\nDate,Description,Amount,Running Bal.\n'
        '03/01/2024,Beginning balance as of 03/01/2024,,"0.00"\n'
        '03/14/2024,"Bäckerei Korn Brötchen","-4.50","1.00"\n'
        '03/01/2024,"Werk AG Lohn März","2,100.00","2.00"\n'
    ),
    "Wells Fargo": (
        '"03/14/2024","-4.50","*","","Bäckerei Korn Brötchen"\n'
        '"03/01/2024","2100.00","*","","Werk AG Lohn März"\n'
    ),
    "Citi": (
        "Status,Date,Description,Debit,Credit\nCleared,03/14/2024,Bäckerei Korn Brötchen,4.50,\n"
        "Cleared,03/01/2024,Werk AG Lohn März,,-2100.00\n"
    ),
    "Mint": (
        "Date,Description,Amount,Transaction Type,Category\n"
        "3/14/2024,Bäckerei Korn Brötchen,4.50,debit,Food\n"
        "3/01/2024,Werk AG Lohn März,2100.00,credit,Income\n"
    ),
    "ING Netherlands": (
        "Datum,Naam / Omschrijving,Rekening,Af Bij,Bedrag (EUR),Mededelingen\n"
        '20240314,Bäckerei Korn,NL1,Af,"4,50",Brötchen\n'
        '20240301,Werk AG,NL1,Bij,"2100,00",Lohn März\n'
    ),
}


@pytest.mark.parametrize("bank", GERMAN)
def test_german_exports_name_the_holders_account(bank, rows, read):
    saved = GERMAN[bank].replace("\n", "\r\n").encode("cp1252")
    assert rows(saved) == [SHOP, PAY]
    result = read(saved)
    assert result.items["account"].to_list() == [IBAN, IBAN]
    assert result.summary.pending == ("Esso" in GERMAN[bank])


@pytest.mark.parametrize("bank", OTHERS)
def test_other_exports(bank, rows, read):
    assert rows(OTHERS[bank]) == [SHOP, PAY]
    assert read(OTHERS[bank]).items["account"].to_list() == [None, None]


def test_the_summary_accounts_for_every_line(read):
    summary = read(GERMAN["comdirect"]).summary
    assert [(row.line, row.reason) for row in summary.left_out] == [
        (2, "above the table"),
        (3, "above the table"),
        (6, "pending"),
        (10, "total or balance"),
    ]
    assert (summary.taken, summary.left_out_total) == (2, 4)
    assert summary.used == {
        "text": ["Buchungstext"],
        "amount": ["Umsatz in EUR"],
        "date": ["Buchungstag"],
    }


def test_the_kind_of_booking_stands_in_for_a_missing_purpose(rows):
    export = "Buchungstext;Verwendungszweck;Betrag\nABSCHLUSS;;-1,50\nMIETE;0815;-2\nX;Strom;-3\n"
    assert [text for text, *_ in rows(export)] == ["ABSCHLUSS", "MIETE 0815", "Strom"]


@pytest.mark.parametrize("column", ["IBAN", "Kontonummer", "Account number"])
def test_the_counterpartys_account_is_never_taken_for_the_holders(column, read):
    export = f"{column};Verwendungszweck\n0012;Miete\n"
    assert read(export).items["account"].to_list() == [None]
    assert read(export, account=column).items["account"].to_list() == ["0012"]


def test_a_name_that_may_be_the_holders_needs_an_option(rows):
    export = "Customer ID,Name,Description\n1,Holder,Esso\n2,Other Holder,Aldi\n"
    with pytest.raises(InvalidInputError, match=r"counterparty or the holder.*--text"):
        rows(export)
    assert rows(export, text=["description"])[0][0] == "Esso"
