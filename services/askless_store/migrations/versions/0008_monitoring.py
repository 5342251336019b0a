"""Predictions and new imports are watched, and corrections are found quickly."""

import sqlalchemy as sa
from alembic import op

from askless_store.migrations.columns import create, reference

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    create(
        "watched_periods",
        reference("project_id", "projects"),
        indexes=["project_id"],
        text="origin day",
        integer="version",
        json="sums",
    )
    create(
        "watches",
        reference("project_id", "projects"),
        sa.UniqueConstraint("project_id"),
        integer="next_item?",
        json="doubts",
        double="since?",
    )
    op.create_index(None, "answers", ["project_id", "purpose", "sequence"])
