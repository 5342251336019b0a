"""An item's text: tidied, and with the references of SEPA purposes taken out."""

import polars as pl

from askless.domain import sepa

_GAP = r"[\s\p{Cc}]"
_ODD_GAP = rf" *[{_GAP}--[ ]]{_GAP}*"
_INVISIBLE = r"\x1b\[[0-9;]*m|[\u{ad}\u{200b}\u{feff}]"

_REFERENCE = rf"(?:{sepa.REFERENCE_TAGS}|BIC |PURP|SQTP|MDAT|DDAT|ORCR|ORMR)\+"
_WORDS = rf"(?:(?:{sepa.TEXT_TAGS})\+|MTLG:)"
_MARK = "\x1f"
_PIECE = f"[^ {_MARK}]*"
_CAPTIONS = (
    r"(?:\b(?:EREF|KREF|MREF|CRED|IBAN|BIC)|Kto/IBAN|BLZ/BIC|End-to-End-Ref\.|Mandatsref|"
    r"Gläubiger-ID): ?\S+|\b(?:Auftraggeber|Empfänger|SVWZ):|Buchungstext:"
)
_ZEROS = "٠۰०০๐"  # Arabic, Persian, Devanagari, Bengali and Thai
_DIGITS = {chr(ord(zero) + n): str(n) for zero in _ZEROS for n in range(10)} | {"٫": ".", "٬": ","}


def plain_figures(cells: pl.Series) -> pl.Series:
    """With ASCII for wide characters and other scripts' digits, and no marks of direction."""
    return cells.str.normalize("NFKC").str.replace_all(r"\p{Cf}", "").str.replace_many(_DIGITS)


def tidy(cells: pl.Series) -> pl.Series:
    """The same text however it was saved; null where there is none. Plain spaces are kept."""
    odd = cells.str.contains(r"[^ -~]").arg_true()
    if len(odd):
        mended = cells.gather(odd).str.normalize("NFC").str.replace_all(_INVISIBLE, "")
        cells = cells.clone().scatter(odd, mended.str.replace_all(_ODD_GAP, " "))
    return trimmed(cells)


def trimmed(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().replace("", None)


def readable_purpose(cells: pl.Series) -> pl.Series:
    """`EREF+123MREF+456SVWZ+Rent` becomes `Rent`. The cells must be tidy."""
    tagged = cells.str.contains(rf"{_REFERENCE}|{_WORDS}|{_CAPTIONS}").arg_true()
    if not len(tagged):
        return cells
    words = (
        cells.gather(tagged)
        .str.replace_all(rf"{_REFERENCE}|{_WORDS}", f"{_MARK}{_MARK}${{0}}")
        # A reference is one word, or several with digits. Other words after it are the purpose.
        .str.replace_all(rf"{_MARK}{_REFERENCE} ?{_PIECE}(?: {_PIECE}[0-9]{_PIECE})* ?{_MARK}", " ")
        .str.replace_all(rf"{_MARK}{_REFERENCE} ?(?:NOT PROVIDED|{_PIECE})", " ")
        .str.replace_all(rf"{_MARK}{_WORDS}|{_CAPTIONS}", " ")
        .str.replace_all(rf"[ {_MARK}]+", " ")
    )
    return cells.clone().scatter(tagged, trimmed(words))
