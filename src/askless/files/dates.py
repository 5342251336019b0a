"""Dates as people and banks write them. A time of day, and its zone, are set aside."""

from datetime import date

import polars as pl

from askless.files.options import DateOrder
from askless.files.texts import plain_figures

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

_MONTHS = (
    "jan(?:uary?|uari|v|vier|eiro)?|jän(?:ner)?|ene(?:ro)?|gen(?:naio)?",
    "feb(?:ruary?|ruari|rero|braio)?|f[eé]v(?:r|rier|ereiro)?",
    "mar(?:ch|s|zo|ço)?|märz?|maerz|mrz|mrt|maart",
    "a[pbv]r(?:ile?)?",
    "ma[yij]o?|mei|mag(?:gio)?",
    "jun(?:[ei]|[hi]o)?|juin|giu(?:gno)?",
    "jul(?:[yi]|[hi]o)?|juil(?:let)?|lug(?:lio)?",
    "aug(?:ust(?:i|us)?)?|août|ago(?:sto)?",
    "se[pt]t?(?:i?emb(?:er|r[eo]))?",
    "o[cktu]t(?:[ou]b(?:er|r[eo]))?",
    "nov(?:i?emb(?:er|r[eo]))?",
    "d[eéi][cz](?:i?emb(?:er|r[eo]))?",
)
_WEEKDAY = r"^(?:mo|tu|we|th|fr|sa|su|di|mi|do|so)[a-z]*\.?,? "
_TIME = r"(?:(?:t|,? +)[0-9]{1,2}[:.][0-9]{2}.*|z|[+-][0-9]{2}:[0-9]{2})?$"
_TIME_FIRST = r"^[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: ?[ap]m)?[, -]+"
_SHORT, _YEAR = "([0-9]{1,2})", "([0-9]{4}|[0-9]{2})"
_YEAR_FIRST = rf"^([0-9]{{4}})[-/.年년] ?{_SHORT}[-/.月월] ?{_SHORT}[.日일]?{_TIME}"
_COMPACT = r"^((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})(?:t?[0-9]{6}(?:[^0-9].*)?)?$"
_DAY_NAME = rf"^{_SHORT}(?:st|nd|rd|th)?[-/. ]*<{_SHORT}>[-/., ]*{_YEAR}{_TIME}"
_NAME_DAY = rf"^<{_SHORT}>[-/. ]*{_SHORT}(?:st|nd|rd|th)?[-/., ]+{_YEAR}{_TIME}"
_DOTTED = rf"^{_SHORT}\. ?{_SHORT}\. ?{_YEAR}\.?{_TIME}"
_YEAR_LAST = rf"^{_SHORT}[-/.]{_SHORT}[-/.]{_YEAR}{_TIME}"
_SHORT_YEAR_FIRST = rf"^([0-9]{{2}}){{}}([0-9]{{2}}){{}}([0-9]{{2}}){_TIME}"
_ISO_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:"
_SERIAL = r"^([2-6][0-9]{4})(?:[.,][0-9]+)?$"  # A spreadsheet's count of days: 1954 to 2091.
_SERIAL_ZERO = date(1899, 12, 30)
_FIRST_OLD_YEAR = 69
_BUDDHIST_ERA = 543  # Thai banks write 2567 for 2024.


def parse_dates(cells: pl.Series, order: DateOrder, *, stated: bool = False) -> pl.Series:
    """Null stands for a cell that is no date in this order.

    Unless the user `stated` the order, custom counts: 01.02.24 starts with the day, and 24/02/01
    does not start with the year.
    """
    if cells.str.contains(r"^(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}$").all():
        return cells.str.to_date("%Y-%m-%d", strict=False)
    text = plain_figures(cells).str.strip_chars().str.to_lowercase()
    text = text.str.replace(_TIME_FIRST, "")
    if text.str.contains(r"\p{L}{2}").any():
        text = text.str.replace(_WEEKDAY, "")
        for number, names in enumerate(_MONTHS, start=1):
            text = text.str.replace(rf"(^|\P{{L}})(?:{names})(\P{{L}})", f"${{1}}<{number}>${{2}}")

    shapes = [(_YEAR_FIRST, "ymd"), (_COMPACT, "ymd"), (_DAY_NAME, "dmy"), (_NAME_DAY, "mdy")]
    if not stated:
        shapes.append((_DOTTED, "dmy"))
    if order == "ymd":
        shapes.append((_SHORT_YEAR_FIRST.replace("{}", "[-/.]?" if stated else "-"), order))
    else:
        shapes.append((_YEAR_LAST, order))
        if stated:
            shapes.append((rf"^([0-9]{{2}})([0-9]{{2}}){_YEAR}$", order))

    serial = pl.lit(text).str.extract(_SERIAL).cast(pl.Int32)
    dates = [_date(text, shape, parts) for shape, parts in shapes if text.str.contains(shape).any()]
    return pl.select(pl.coalesce(*dates, _SERIAL_ZERO + pl.duration(days=serial))).to_series()


def without_times(cells: pl.Series) -> pl.Series:
    """Cut ISO timestamps to their dates, so that few of the cells differ."""
    if not cells.head(100).str.contains(_ISO_TIME).any():
        return cells
    return cells.str.slice(0, 10).zip_with(cells.str.contains(_ISO_TIME).fill_null(False), cells)


def could_be_dates(cells: pl.Series) -> pl.Series:
    """Whether each cell is written as a date, which a spreadsheet's count of days is not."""
    day_first, month_first = (parse_dates(cells, order).is_not_null() for order in ORDERS[:2])
    return (day_first | month_first) & ~cells.str.contains(_SERIAL)


def _date(text: pl.Series, pattern: str, order: str) -> pl.Expr:
    parts = text.str.extract_groups(pattern).struct.unnest()
    year, month, day = (pl.lit(parts.to_series(order.index(part))) for part in "ymd")
    number = year.cast(pl.Int32)
    offset = (
        pl.when(year.str.len_bytes() == 2)
        .then(pl.when(number >= _FIRST_OLD_YEAR).then(1900).otherwise(2000))
        .when(number.is_between(2500, 2699))
        .then(-_BUDDHIST_ERA)
        .otherwise(0)
    )
    full_year = (number + offset).cast(pl.String).str.zfill(4)
    written = pl.concat_str(full_year, month, day, separator="-")
    return written.str.to_date("%Y-%m-%d", strict=False)
