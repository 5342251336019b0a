"""Whether a file that was never imported may hold an account."""

from pathlib import Path

import polars as pl

from askless.domain.accounts import account_key, key_of
from askless.errors import InvalidInputError
from askless.files.formats import open_table
from askless.files.headers import Expected
from askless.files.sources import Source
from askless.files.tables import as_text
from askless.files.vocabulary import TRANSACTION_COLUMNS


def may_hold_account(path: Path, name: str, key: str) -> bool:
    """Nobody has said which column is the account, so all count. So does an unreadable file."""
    try:
        table = open_table(Source(path), Expected(TRANSACTION_COLUMNS))
        above = [cell for row in table.header.above for cell in row.cells] if table.header else []
        if key in (key_of(" ".join([name, *above, *table.columns])) or ""):
            return True
        return any(
            pl.select((account_key(pl.lit(as_text(cells).unique())) == pl.lit(key)).any()).item()
            for batch in table.batches()
            for cells in batch.cells
        )
    except InvalidInputError:
        return True
