"""Accounts that later imports leave out."""

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped

from askless_store.schema import OfProject


class ErasedAccount(OfProject):
    """Enough to know the account when it comes again, and not to read it."""

    __tablename__ = "erased_accounts"
    __table_args__ = (UniqueConstraint("project_id", "digest"),)

    digest: Mapped[str]
