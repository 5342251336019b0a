"""A budget can renew each month, and items can wait for review."""

import sqlalchemy as sa

from askless_store.migrations.columns import create, reference

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    create(
        "allowances",
        reference("project_id", "projects"),
        sa.PrimaryKeyConstraint("project_id"),
        integer="amount spent_before new_from",
        double="renews_at kept_until?",
    )
    create(
        "reviews",
        reference("project_id", "projects"),
        sa.UniqueConstraint("project_id", "item"),
        integer="item",
    )
