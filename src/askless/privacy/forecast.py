"""How much of the work a vendor may do."""

import polars as pl


def share_of_tasks(groups: pl.Series, shareable: pl.Series) -> float:
    """The share of the groups that have a shareable row.

    A merchant is asked about once or twice however many rows it has, so tasks follow groups. The
    share of rows says little: the texts that many holders have are few.
    """
    return groups.filter(shareable).n_unique() / max(groups.n_unique(), 1)
