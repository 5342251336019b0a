"""Many pushes as one import, so that a project's cost does not grow with their number.

A pack remembers which push held which item, so that each can still be taken back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from askless.files.cells import stacked
from askless.files.fields import fields_of, source_columns
from askless.files.imports import StoredImport
from askless.files.options import NO_COLUMN, Layout
from askless.files.row_files import PUSHED_ITEMS


@dataclass(frozen=True)
class Part:
    """A push, or an earlier pack."""

    id: int
    created_at: float
    stored: StoredImport

    def claims(self) -> pl.LazyFrame:
        if self.stored.pushes is not None:
            return self.stored.pushes
        whose = {"push": pl.lit(self.id), "created_at": pl.lit(self.created_at)}
        return self.stored.held().select("item", "account", **whose).cast(PUSHED_ITEMS)


def pack(parts: Sequence[Part], layout: Layout) -> StoredImport:
    items = pl.concat(part.stored.items for part in parts)
    original = stacked([part.stored.original for part in parts])
    return _claimed(
        StoredImport(items, original, layout=layout), pl.concat(map(Part.claims, parts))
    )


def without_push(packed: StoredImport, push: int) -> StoredImport:
    """Its rows without that push's claims, as `withdrawn` leaves an import."""
    assert packed.pushes is not None
    return _claimed(packed, packed.pushes.filter(pl.col("push") != push))


def pushes_in(stored: StoredImport) -> pl.DataFrame:
    """The `id` and `created_at` of each push in a pack, and how many `items` it held."""
    claims = pl.LazyFrame(schema=PUSHED_ITEMS) if stored.pushes is None else stored.pushes
    return claims.group_by("created_at", id="push").agg(items=pl.len()).sort("id").collect()


def joint_layout(one: Layout, other: Layout) -> Layout | None:
    """One that reads the pushes of both as their own did, if there is any."""
    if one == other:
        return one
    given = {
        role: getattr(other.options, role)
        for role in ("amount", "date", "account")
        if getattr(one.options, role) == NO_COLUMN
    }
    joint = one.model_copy(
        update={
            "columns": list(dict.fromkeys([*one.columns, *other.columns])),
            "options": one.options.model_copy(update=given),
            "used": {field: names or other.used[field] for field, names in one.used.items()},
            "money": other.money | one.money,
            "date_order": one.date_order or other.date_order,
        }
    )
    read = {*source_columns(fields_of(joint))}
    for own in (one, other):
        same_roles = all(names in ([], joint.used[field]) for field, names in own.used.items())
        same_rest = (own.features, own.flipped) == (joint.features, joint.flipped)
        if not (same_roles and same_rest and read.issuperset(source_columns(fields_of(own)))):
            return None
    return joint


def _claimed(stored: StoredImport, claims: pl.LazyFrame) -> StoredImport:
    known = claims.select("item", "account", label=pl.lit(None, pl.String))
    return replace(stored, pushes=claims, known=known.unique(maintain_order=True))
