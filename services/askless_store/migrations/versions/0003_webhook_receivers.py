"""A webhook's own certificate authority, and whether its receiver is gone."""

import sqlalchemy as sa

from askless_store.migrations.columns import add

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    add("webhooks", "ca_certificate", "text")
    add("webhooks", "stopped", "boolean", sa.false())
