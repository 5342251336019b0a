"""The one way in which accounts are compared."""

import hmac
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from askless.domain.frames import by_distinct
from askless.domain.money import CURRENCIES


def account_key(account: pl.Expr) -> pl.Expr:
    """What is left once case, punctuation and a currency at the end are set aside; or null.

    `12-34-56` is `123456`, and a statement's `NL69INGB0123456789EUR` is that IBAN.
    """
    text = account.cast(pl.String)
    return text.map_batches(lambda cells: by_distinct(cells, _keys), pl.String, is_elementwise=True)


def _keys(accounts: pl.Series) -> pl.Series:
    signs = accounts.str.normalize("NFKC").str.to_uppercase().str.replace_all(r"[^\p{L}\p{N}]", "")
    return signs.str.replace(rf"([0-9]{{4}})(?:{CURRENCIES})$", "${1}").replace("", None)


def key_of(account: str) -> str | None:
    return _keys(pl.Series([account])).item()


def account_digest(key: str, salt: str) -> str:
    """Stands for an erased account, so that a later import can leave it out."""
    return hmac.new(salt.encode(), key.encode(), "sha256").hexdigest()


@dataclass(frozen=True)
class ErasedAccounts:
    digests: Collection[str] = frozenset()
    salt: str = ""

    def among(self, accounts: pl.Series) -> pl.Series:
        """The erased ones of these accounts, as they are written there."""
        if not self.digests:
            return accounts.clear()
        written = accounts.drop_nulls().unique()
        erased = [account_digest(key or "", self.salt) in self.digests for key in _keys(written)]
        return written.filter(pl.Series(erased, dtype=pl.Boolean))
