"""What the migrations share. Old ones depend on it, so nothing here may change its meaning."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

TYPES: dict[str, Any] = {
    "integer": sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
    "double": sa.Double(),
    "boolean": sa.Boolean(),
    "text": sa.Text(),
    "json": sa.JSON(),
    "binary": sa.LargeBinary(),
}


def create(
    table: str, *parts: Any, indexes: Sequence[str] = (), reuse_ids: bool = True, **names: str
) -> None:
    """`names` lists the columns of each type; those that end in `?` may be null.

    A table that names no primary key gets the columns `id` and `created_at`.
    """
    columns = [
        sa.Column(name.rstrip("?"), TYPES[kind], nullable=name.endswith("?"))
        for kind, listed in names.items()
        for name in listed.split()
    ]
    if not any(isinstance(part, sa.PrimaryKeyConstraint) for part in parts):
        columns.insert(0, sa.Column("id", TYPES["integer"], primary_key=True))
        columns.append(sa.Column("created_at", TYPES["double"], nullable=False))
    op.create_table(table, *columns, *parts, sqlite_autoincrement=not reuse_ids)
    for index in indexes:
        op.create_index(None, table, index.split())


def add(table: str, name: str, kind: str, default: Any = None) -> None:
    """Without a default for the rows that exist, the column may be null."""
    column = sa.Column(name, TYPES[kind], nullable=default is None, server_default=default)
    op.add_column(table, column)


def reference(name: str, table: str, *, nullable: bool = False) -> sa.Column:
    return sa.Column(name, TYPES["integer"], sa.ForeignKey(f"{table}.id"), nullable=nullable)
