"""The words that banks use in their exports. Add a bank's column names here."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from askless.domain.money import CURRENCIES

_CURRENCY = re.compile(rf"(?<=.)\b(?:in )?(?:{CURRENCIES}|euro)\b|\(\d+\)$|[*:]in\b", re.IGNORECASE)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


@lru_cache(4096)
def word_key(name: str) -> str:
    """What is left of a name without its case, spacing, punctuation, accents and currency."""
    name = _CURRENCY.sub("", unicodedata.normalize("NFKC", name).strip().replace("_", " "))
    letters = unicodedata.normalize("NFKD", name.casefold().translate(_UMLAUTS))
    return "".join(filter(str.isalnum, letters))


def words(listed: str) -> tuple[str, ...]:
    return tuple(word_key(name) for name in listed.split(","))


def named(columns: Iterable[str], names: Sequence[str]) -> list[str]:
    """The columns that have one of these names, the best name first."""
    found = [column for column in columns if word_key(column) in names]
    return sorted(found, key=lambda column: names.index(word_key(column)))


# Where several columns could fill a role, the name listed first wins.
ID = words(
    "transaction id, transaktions id, umsatz id, buchungs id, txn id, tx id, trans id, fitid,"
    "transaction identifier, id"
)
AMOUNT = words(
    "amount, betrag, transaction amount, umsatz, buchungsbetrag, umsatzbetrag, billing amount,"
    "signed amount, amt, zahlungsbetrag, montant, bedrag, importe, importo, gross, brutto, value"
)
DEBIT = words(
    "debit, soll, debit amount, debits, paid out, money out, withdrawal, withdrawals, outflow,"
    "withdrawal amount, amount debit, belastung, lastschrift, ausgang, ausgaben, soll betrag, out,"
    "dr"
)
CREDIT = words(
    "credit, haben, credit amount, credits, paid in, money in, deposit, deposits, inflow,"
    "deposit amount, amount credit, gutschrift, eingang, einnahmen, haben betrag, in,"
    "cr"
)
DATE = words(
    "booking date, buchungstag, buchungsdatum, buchung, date, datum, transaction date,"
    "trans date, txn date, posting date, posted date, post date, date posted, booked, booked at,"
    "completed date, date completed, transaktionsdatum, umsatzdatum, umsatztag, belegdatum,"
    "date operation, fecha, created, created at, timestamp, date time, started date, value date,"
    "wertstellung, wertstellung valuta, valutadatum, valuta, wert"
)
# Not Kontonummer, IBAN or Account number: at some banks they are the counterparty's.
ACCOUNT = words(
    "iban auftragskonto, auftragskonto, iban auftraggeberkonto, auftraggeberkonto,"
    "iban kontoinhaber, eigenes konto, eigene iban, own account, holder account, account id,"
    "account"
)
DIRECTION = words(
    "soll haben, s h, soll haben kennzeichen, debit credit, credit debit, dr cr, cr dr, d c, c d,"
    "debit or credit, credit debit indicator, debit credit indicator, cdtdbtind, af bij, direction"
)
STATUS = words("status, state, info, buchungsstatus, transaction status, booking status")
PENDING_FLAG = words("pending, is pending, vorgemerkt")
BALANCE = words("balance, saldo, saldo nach buchung, kontostand, running balance, running bal")
CATEGORY = words(
    "category, kategorie, subcategory, unterkategorie, hauptkategorie, categorie, label, rule,"
    "theme, predicted label, confidence, source"
)
FEE = words("fee, fees, commission, gebuehr, gebuehren, entgelt")
RUNNING_NUMBER = words("no, nr, number, nummer, lfd nr, laufende nummer, row, line, zeile, pos")
CURRENCY = words(
    "currency, currency code, ccy, curr, waehrung, whg, wkz, devise, munt, moneda, divisa,"
    "transaction currency, account currency"
)

PARTY = words(
    "counterparty, counterparty name, partner name, merchant, merchant name, vendor, haendler,"
    "beguenstigter zahlungspflichtiger, auftraggeber beguenstigter, beguenstigter auftraggeber,"
    "auftraggeber empfaenger, empfaenger auftraggeber, empfaenger zahlungspflichtiger,"
    "name zahlungsbeteiligter, zahlungsbeteiligter, sender empfaenger, empfaenger sender,"
    "beguenstigter absender name, gegenpartei, partnername, name gegenkonto, payee payer,"
    "payer payee, other party, naam omschrijving, naam tegenpartij"
)
PAYEE = words(
    "payee, payee name, creditor, creditor name, beneficiary, beneficiary name, recipient,"
    "zahlungsempfaenger, empfaenger, empfaengername, empfaenger 1, beguenstigter"
)
PAYER = words(
    "payer, payer name, debtor, debtor name, sender, zahlungspflichtiger, auftraggeber,"
    "auftraggebername, absender"
)
SOMEBODY = words("name")  # The counterparty in a holder's export, but the holder in a bank's.
HOLDER = words(
    "customer, customer id, customer number, client id, user id, kunde, kundennummer, account,"
    "account id, holder id"
)
HOLDER_NAME = words(
    "holder, holder name, account holder, account holder name, account name, account owner, owner,"
    "customer name, client name, cardholder, cardholder name, card member, kontoinhaber, inhaber,"
    "karteninhaber, kundenname, kontoname, bezeichnung auftragskonto, titulaire, titular"
)
DESCRIPTION = words(
    "text, description, transaction description, beschreibung, narrative, narration, descriptor,"
    "transaction text, transaction narrative, merchant description, libelle, omschrijving,"
    "concepto, descripcion, descrizione"
)
PURPOSE = words(
    "verwendungszweck, vorgang verwendungszweck, text verwendungszweck, purpose, zweck, memo,"
    "payment reference, remittance information, remittance info, zahlungsreferenz, mededelingen,"
    "further details,"
    + ",".join(f"verwendungszweckzeile {n}, verwendungszweck {n}" for n in range(1, 15))
)
# The purpose at banks that have no better column, and a mere kind of booking at the others.
DETAILS = words(
    "buchungstext, booking text, umsatztext, transaction details, buchungsdetails, details,"
    "particulars, reference, transactions, transaction"
)
KIND = words("umsatzart, vorgang, umsatztyp, transaction type, transaktionstyp, type, typ")

BOOKING_TYPE = words("booking type, buchungsart, booking text, buchungstext, mutatiesoort") + KIND
MCC = words("mcc, mcc code, merchant category code, merchant category, sic mcc code, sic code")
COUNTERPARTY_ACCOUNT = words(
    "counterparty account, counterparty iban, counterparty account number, partner iban,"
    "iban zahlungsbeteiligter, kontonummer iban, gegenkonto, iban gegenkonto, gegen iban,"
    "payee account, payee iban, beneficiary account, beneficiary iban, tegenrekening,"
    "tegenrekening iban bban, iban"
)
CREDITOR_ID = words(
    "creditor id, creditor identifier, sepa creditor id, glaeubiger id, glaeubiger identifikation,"
    "glaeubigeridentifikationsnummer, incassant id"
)

CODES = MCC + COUNTERPARTY_ACCOUNT + CREDITOR_ID + CURRENCY
TEXT_COLUMNS = PARTY + PAYEE + PAYER + SOMEBODY + DESCRIPTION + PURPOSE
TRANSACTION_COLUMNS = frozenset(
    ID + AMOUNT + DEBIT + CREDIT + DATE + ACCOUNT + DIRECTION + STATUS + BALANCE
) | frozenset(TEXT_COLUMNS + DETAILS + KIND)

# Values, in lower case.
_OUT = "debit dbit dr db d soll s belastung ausgang af out - withdrawal check cheque pos atm fee"
_IN = "credit crdt cr c k haben h gutschrift eingang bij in + deposit dep dslip"
MARKS = dict.fromkeys(_OUT.split(), -1) | dict.fromkeys(_IN.split(), 1)
PENDING = ("pending", "pdng", "vorgemerkt", "umsatz vorgemerkt", "offen", "ausstehend", "futr")
NEVER_BOOKED = (
    "^(?:reverted|declined|denied|failed|reje[ct]|refus|[ck]ancel|ann?ul|void|storniert|abgelehnt|"
    "fehlgeschlagen|info$)"
)
YES = ("true", "yes", "ja", "1", "x")
NOTHING = ("", "-", "--", "–", "—", "n/a", "na", "nan", "nat", "null", "none", "\\n")

# What may follow such a word is only a date or a figure: TOTAL TANKSTELLE is a merchant.
_AND_NO_MORE = r"(?: (?:as of|as at|on|am|vom|per|zum|in))?(?: [A-Z]{3})?[^\p{L}]*$"
BALANCE_ROW = (
    r"^(?i:(?:opening|closing|beginning|ending|starting|previous) balance|"
    r"(?:(?:debit|credit) )?turnover|balance (?:brought|carried) forward|"
    r"(?:alter |neuer |letzter )?(?:kontostand|saldo)|"
    rf"(?:anfangs|end|schluss)(?:saldo|bestand)|saldovortrag){_AND_NO_MORE}"
)
TOTAL_ROW = (
    r"^(?i:(?:grand |sub-? ?)?totals?|sum|(?:gesamt|zwischen|end)?summe|gesamt(?:betrag)?|balance)"
    r"[^\p{L}]*$"
)
SUMMARY_ROW = f"{BALANCE_ROW}|{TOTAL_ROW}"
