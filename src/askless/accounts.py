"""The one way in which accounts are compared."""

import hmac

import polars as pl

from askless.files.vocabulary import CURRENCIES


def account_key(account: pl.Expr) -> pl.Expr:
    """What is left once case, punctuation and a currency at the end are set aside; or null.

    `12-34-56` is `123456`, and a statement's `NL69INGB0123456789EUR` is that IBAN.
    """
    plain = account.cast(pl.String).str.normalize("NFKC").str.to_uppercase()
    signs = plain.str.replace_all(r"[^\p{L}\p{N}]", "")
    return signs.str.replace(rf"([0-9]{{4}})(?:{CURRENCIES})$", "${1}").replace("", None)


def key_of(account: str) -> str | None:
    return pl.select(account_key(pl.lit(account))).item()


def account_digest(key: str, salt: str) -> str:
    """Stands for an erased account, so that a later import can leave it out."""
    return hmac.new(salt.encode(), key.encode(), "sha256").hexdigest()
