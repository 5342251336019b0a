"""Masks IBANs, card numbers, e-mail addresses, phone numbers and long runs of digits.

Checksums are not consulted: a mistyped or cut-off number is just as personal.
"""

import polars as pl

# IBANs that can hold letters, by length (ISO 13616). All others are one run of digits.
_LETTERED_IBANS = {
    18: "FK|NL",
    19: "MK",
    20: "KZ|LU",
    21: "CH|LI|LV",
    22: "BG|BH|GB|GE|IE",
    23: "GI|IQ|OM",
    24: "AD|MD|PK|RO|SA|VG",
    26: "TR",
    27: "FR|GR|IT|MC|SM",
    28: "AL|AZ|BY|CY|DO|GT|HN|LB|NI|SV",
    29: "BR|PS|QA|UA",
    30: "JO|KW|MU|YE",
    31: "MT|SC",
    32: "LC",
    33: "RU",
}
_OTHER_IBANS = (
    "AE|AT|BA|BE|BI|CR|CZ|DE|DJ|DK|EE|EG|ES|FI|FO|GL|HR|HU|IL|IS|LT|LY|ME|MN|MR|NO|PL|PT|RS|SD|"
    "SE|SI|SK|SO|ST|TL|TN|VA|XK"
)

_DIGIT = r"[\p{N}零一二三四五六七八九]"
# "#" starts a store number, so it parts "SHOP 24" from "#12345".
_GAP = r"[^\p{L}\p{N}#]*"
# Each mask takes the digits next to it too, lest it leave the stump of another number.
_DIGITS_BEFORE = rf"(?:{_DIGIT}{_GAP})*"
_DIGITS_AFTER = rf"(?:{_GAP}{_DIGIT})*"


def _email_pattern() -> str:
    word, dot = r"[\w%+'=&-]+", r"(?:\.+| \. | ?[(\[]dot[)\]] ?)"
    name = rf"{word}(?:{dot}{word})*\.?"
    at = r"(?:@|%40|[(\[]at[)\]])"
    # Banks cut texts short and wrap them anywhere, so a domain may be partial or hold a space.
    cut_short = rf"{at}(?:[\w.-]+(?: ?[\w-]*\.\p{{L}}[\w.-]*)?|$)"
    spaced = rf"\s*{at}\s*[\w-]+(?:{dot}[\w-]+)*{dot}\p{{L}}{{2,}}"
    return rf"(?i){_DIGITS_BEFORE}{name}(?:{spaced}|{cut_short}){_DIGITS_AFTER}"


def _iban_pattern() -> str:
    """Strict about the start, so that "METRO 12 KING STREET WEST TORONTO" is no Romanian IBAN."""
    gap, sign = r"[\s./_\p{Pd}]*", "[A-Za-z0-9]"
    shapes = []
    for length, countries in _LETTERED_IBANS.items():
        fours, rest = divmod(length - 4, 4)
        in_fours = rf"(?:{gap}{sign}{{4}}){{{fours}}}(?:{gap}{sign}){{{rest}}}"
        spaced_anyhow = rf"(?:{gap}{sign}){{4}}(?:{gap}[0-9]){{2}}(?:{gap}{sign}){{{length - 10}}}"
        shapes.append(rf"(?i-u:{countries})[0-9]{{2}}(?:{in_fours}|{spaced_anyhow})")
        shapes.append(rf"(?i-u:\b(?:{countries}))[ -][0-9]{{2}}[ -]{in_fours}")
    # After those, because it stops at the first letter.
    shapes.append(rf"(?-u:\b)[A-Za-z]{{2}}[0-9]{{2}}(?:{gap}[0-9]){{11}}")
    # One that is cut off must not keep its bank code: four letters, or else digits.
    lettered = "|".join(_LETTERED_IBANS.values())
    goes_on = rf"{gap}[0-9](?:[A-Za-z][0-9])?"
    shapes.append(rf"(?i-u:\b(?:{lettered}))[0-9]{{2}}{gap}[A-Za-z]{{4}}(?:{goes_on}|\s*$)")
    digits = rf"[ -]{sign}[0-9]{{3}}|[A-Za-z][0-9]{{5}}"
    shapes.append(rf"(?i-u:\b(?:{lettered}|{_OTHER_IBANS}))[0-9]{{2}}(?:{digits})")
    return rf"(?:{'|'.join(shapes)}){_DIGITS_AFTER}"


def _number_pattern() -> str:
    shapes = (
        rf"(?:{_DIGIT}[^\p{{L}}\p{{N}}]*){{11,}}{_DIGIT}",  # A card, whatever parts its digits.
        rf"{_DIGITS_BEFORE}(?:[Xx*•][ -]?){{4,}}{_DIGIT}{{4}}",  # One that is partly hidden.
        rf"(?:{_DIGIT}{_GAP}){{6}}{_DIGIT}",  # The shortest phone numbers that are spaced.
        rf"{_DIGITS_BEFORE}{_DIGIT}{{6}}",  # Store numbers have five digits at most.
    )
    return rf"[+(]*(?:{'|'.join(shapes)}){_DIGITS_AFTER}"


_MASKS = {"[EMAIL]": _email_pattern(), "[IBAN]": _iban_pattern(), "[NUMBER]": _number_pattern()}


def mask(text: pl.Expr) -> pl.Expr:
    """The text as someone outside the bank may see it. Names are beyond it: see `sharing`."""
    # Wide forms and invisible characters would otherwise hide an address from the patterns.
    text = text.str.replace_all(r"\p{Cf}", "").str.normalize("NFKC")
    for placeholder, pattern in _MASKS.items():
        text = text.str.replace_all(pattern, placeholder)
    return text


def mask_texts(texts: list[str]) -> list[str]:
    return pl.select(mask(pl.lit(pl.Series(texts, dtype=pl.String)))).to_series().to_list()
