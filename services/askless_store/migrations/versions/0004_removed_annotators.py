"""Annotators can be removed, and a task can wait for one worker without holding up the rest."""

import sqlalchemy as sa

from askless_store.migrations.columns import add

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    add("annotators", "removed", "boolean", sa.false())
    add("tasks", "passed_over", "boolean", sa.false())
