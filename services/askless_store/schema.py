"""What all tables have in common. Money is whole millionths; times are seconds since 1970."""

import time
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, Integer, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class SafeText(TypeDecorator[str]):
    """Text without NUL, which PostgreSQL refuses."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\0", "\ufffd")


class Choice(TypeDecorator[StrEnum]):
    """An enum, stored as its value."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: type[StrEnum]) -> None:
        super().__init__()
        self.kind = kind

    def process_bind_param(self, value: StrEnum | None, dialect: Any) -> str | None:
        return value and self.kind(value).value

    def process_result_value(self, value: str | None, dialect: Any) -> StrEnum | None:
        return None if value is None else self.kind(value)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        # SQLite numbers rows only in a column declared INTEGER, which has 64 bits there.
        int: BigInteger().with_variant(Integer, "sqlite"),
        float: Double,
        str: SafeText,
        list[str]: JSON,
        dict[str, int]: JSON,
    }


# Without this, SQLite hands a deleted row's id to the next row.
NO_ID_REUSE = {"sqlite_autoincrement": True}


class Row(Base):
    __abstract__ = True

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-2)
    created_at: Mapped[float] = mapped_column(default=time.time, sort_order=1)


class OfProject(Row):
    __abstract__ = True

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), sort_order=-1)


class PartOfProject(Base):
    """A project has one row at most in such a table."""

    __abstract__ = True

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
