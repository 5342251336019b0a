"""Imports that can be taken back, erased accounts, measured versions and one account key."""

import polars as pl
import sqlalchemy as sa
from alembic import op

from askless.domain.accounts import account_key

revision = "0002"
down_revision = "0001"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add("projects", "sharing_fields", sa.JSON(), "[]")
    _add("projects", "findings_version", INTEGER)
    _add("imports", "layout", sa.Text(), "")
    _add("imports", "removed", sa.Boolean(), sa.false())
    _add("rule_systems", "doubt", sa.Double(), "0")
    _add("rule_systems", "suspended", sa.Boolean(), sa.false())
    _add("tasks", "shared_fields", sa.JSON(), "[]")
    _add("models", "measurement", sa.Text())
    _add("models", "measured_after", INTEGER)
    with op.batch_alter_table("uploads") as uploads:
        uploads.add_column(sa.Column("project_id", INTEGER))
        uploads.create_foreign_key(None, "projects", ["project_id"], ["id"])
    op.create_table(
        "erased_accounts",
        sa.Column("id", INTEGER, primary_key=True),
        sa.Column("project_id", INTEGER, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.UniqueConstraint("project_id", "digest"),
    )
    _rekey_accounts()
    # A round that is in flight has published its model, but not yet its findings.
    op.execute(
        """UPDATE projects SET findings_version = NULLIF(last_version - (
            SELECT count(*) FROM jobs
            WHERE project_id = projects.id AND kind IN ('rank', 'route')
        ), 0)"""
    )
    # Holders are counted by the new key, before any further task goes to a vendor.
    op.execute("UPDATE projects SET sharing_items = 0, prepared = false WHERE sharing_items > 0")
    op.execute("UPDATE tasks SET shareable = false WHERE state = 'queued'")
    _withdraw_held_or_planned_for("annotators.external AND NOT annotators.show_all_texts", "queued")
    _withdraw_held_or_planned_for("NOT annotators.active", "leased")


def _add(
    table: str, name: str, kind: sa.types.TypeEngine, default: str | sa.False_ | None = None
) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=default))


def _rekey_accounts() -> None:
    connection = op.get_bind()
    stored = connection.execute(sa.text("SELECT id, account FROM tasks WHERE account IS NOT NULL"))
    tasks = pl.DataFrame(map(tuple, stored), {"id": pl.Int64, "account": pl.String}, orient="row")
    changed = tasks.with_columns(key=account_key(pl.col("account")))
    if rows := changed.filter(pl.col("key").ne_missing(pl.col("account"))).to_dicts():
        connection.execute(sa.text("UPDATE tasks SET account = :key WHERE id = :id"), rows)


def _withdraw_held_or_planned_for(annotators: str, state: str) -> None:
    whose = "holder" if state == "leased" else "annotator"
    theirs = f"""tasks.state = '{state}' AND EXISTS (
        SELECT 1 FROM annotators WHERE annotators.project_id = tasks.project_id
        AND annotators.number = tasks.{whose} AND {annotators}
    )"""
    op.execute(
        f"""UPDATE projects SET changes = changes + 1, awaits_answers = false,
            reserved = reserved - (
                SELECT sum(price) FROM tasks WHERE project_id = projects.id AND {theirs}
            )
        WHERE id IN (SELECT project_id FROM tasks WHERE {theirs})"""
    )
    op.execute(f"UPDATE tasks SET state = 'withdrawn', open = false WHERE {theirs}")
