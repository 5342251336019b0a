"""How much of the work a vendor may do."""

import polars as pl


def share_of_tasks(groups: pl.Series, shareable: pl.Series) -> float:
    """The shareable part of the groups, each weighted by the square root of its rows.

    A merchant is asked about once or twice however many rows it has, though a common one is more
    likely to be asked about at all. So tasks follow neither rows nor groups, but lie between.
    """
    rows = pl.DataFrame({"group": groups, "shareable": shareable})
    each = rows.group_by("group").agg(pl.col("shareable").any(), weight=pl.len().sqrt())
    return float(each["weight"].filter(each["shareable"]).sum()) / max(
        float(each["weight"].sum()), 1
    )
