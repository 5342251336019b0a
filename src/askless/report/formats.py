"""Numbers in words, as the templates' filters."""

from collections.abc import Callable
from datetime import UTC, datetime

from markupsafe import Markup

from askless.domain.findings import Interval
from askless.domain.money import money


def count(number: float, noun: str = "", plural: str = "") -> str:
    word = noun if number == 1 or not noun else plural or f"{noun}s"
    return f"{number:,.0f} {word}".strip()


def percent(share: float, decimals: int = 0) -> str:
    return f"{share:.{decimals}%}"


def span(interval: Interval, decimals: int = 1) -> str:
    return f"{percent(interval.low, decimals)} to {percent(interval.high, decimals)}"


def of(part: float, whole: float = 1) -> str:
    """A length in a drawing, as a percentage of its width or height."""
    return f"{part / whole if whole else 0:.2%}"


def moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def in_words(name: str) -> str:
    """For a name in the log, such as rule_system.added."""
    return name.replace("_", " ").replace(".", " ")


def detail(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def breakable(name: str) -> Markup:
    """A name_like_this may wrap after each word."""
    return Markup("_<wbr>").join(name.split("_"))


FILTERS: dict[str, Callable[..., str]] = {
    filter.__name__: filter
    for filter in (money, count, percent, span, of, moment, in_words, detail, breakable)
}
