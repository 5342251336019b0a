"""Money is whole millionths of the project's unit, so that sums are exact."""

from decimal import Decimal, InvalidOperation

from askless.errors import InvalidInputError

UNIT = 1_000_000
MAX_AMOUNT = 1_000_000_000
CURRENCIES = (
    "EUR|USD|GBP|CHF|CAD|AUD|NZD|JPY|CNY|HKD|SGD|INR|SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|BGN|TRY|"
    "ZAR|BRL|MXN|AED|ILS|KRW|DEM"
)


def to_millionths(amount: float | str | Decimal, what: str = "amount") -> int:
    try:
        exact = Decimal(str(amount))
    except InvalidOperation:
        raise InvalidInputError(f"The {what} must be a number, not {amount!r}.") from None
    if not exact.is_finite() or not 0 <= exact <= MAX_AMOUNT:
        raise InvalidInputError(f"The {what} must be from 0 to {MAX_AMOUNT:,}, not {amount}.")
    if exact != round(exact, 6):
        raise InvalidInputError(f"The {what} can have six decimals at most, not {amount}.")
    return int(exact * UNIT)


def to_units(millionths: int) -> float:
    return millionths / UNIT


def format_money(millionths: int) -> str:
    """The exact amount, without trailing zeros."""
    return f"{(Decimal(millionths) / UNIT).normalize():f}"


def money(amount: float) -> str:
    """An amount in units, for people to read."""
    return f"{amount:,.6f}".rstrip("0").rstrip(".")
