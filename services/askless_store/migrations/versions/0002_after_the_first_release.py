"""From release 0.1.0: settings as one document, rounds as a state machine, and one account key."""

import json
from typing import Any

import polars as pl
import sqlalchemy as sa
from alembic import op

from askless.domain.accounts import account_key
from askless_store.migrations.columns import TYPES, add, create, reference

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    add("imports", "layout", "text", "")
    add("imports", "removed", "boolean", sa.false())
    add("rule_systems", "doubt", "double", "0")
    add("rule_systems", "suspended", "boolean", sa.false())
    add("tasks", "shared_fields", "json", "[]")
    add("models", "measurement", "text")
    add("models", "measured_after", "integer")
    with op.batch_alter_table("uploads") as uploads:
        uploads.add_column(sa.Column("project_id", TYPES["integer"]))
        uploads.create_foreign_key(None, "projects", ["project_id"], ["id"])
    once = sa.UniqueConstraint("project_id", "digest")
    create("erased_accounts", reference("project_id", "projects"), once, text="digest")
    _rekey_accounts()
    # Holders are counted by the new key, before any further task goes to a vendor.
    op.execute("UPDATE projects SET sharing_items = 0, prepared = false WHERE sharing_items > 0")
    op.execute("UPDATE tasks SET shareable = false WHERE state = 'queued'")
    _withdraw_held_or_planned_for("annotators.external AND NOT annotators.show_all_texts", "queued")
    _withdraw_held_or_planned_for("NOT annotators.active", "leased")
    _gather_settings()
    _split_projects()


def _gather_settings() -> None:
    connection, old = op.get_bind(), ("options", "guidelines", "fields", "buffer", "lease_seconds")
    add("projects", "settings", "text", "{}")
    columns = (sa.column(name, sa.JSON() if name == "fields" else None) for name in ("id", *old))
    for row in connection.execute(sa.table("projects", *columns).select()).mappings().all():
        settings = {name: row[name] for name in old} | {"options": json.loads(row["options"])}
        connection.execute(
            sa.text("UPDATE projects SET settings = :settings WHERE id = :id"),
            {"id": row["id"], "settings": json.dumps(settings)},
        )
    for name in old:
        op.drop_column("projects", name)


def _split_projects() -> None:
    """A round that was in flight starts again: it had published a model, but no findings."""
    jobs = "FROM jobs WHERE project_id = projects.id AND lane = 'round'"
    phase = f"""CASE WHEN erasing THEN 'erasing' WHEN NOT prepared THEN 'preparing'
        WHEN refit_now OR EXISTS (SELECT 1 {jobs}) THEN 'due'
        WHEN changes != planned_changes THEN 'waiting_for_room' ELSE 'planned' END"""
    version = f"NULLIF(last_version - (SELECT count(*) {jobs} AND kind != 'fit'), 0)"
    _move_to(
        "plannings",
        {"phase": phase, "findings_version": version, "sequence": "sequence"},
        integer="round sequence batch_size planned_tasks demand findings_items findings_version?",
        text="phase memo findings",
        boolean="starved",
    )
    _move_to(
        "preparations",
        {"sharing_fields": "'[]'"},
        integer="space_items featured_items groups encoded_groups sharing_items shareable_items",
        text="space_folder? sharing_folder?",
        json="sharing_fields",
    )
    op.execute("DELETE FROM jobs WHERE lane = 'round'")
    # A project without items used to count as prepared.
    op.execute(
        """UPDATE plannings SET phase = 'preparing' WHERE phase != 'erasing'
        AND project_id IN (SELECT project_id FROM preparations WHERE "groups" = 0)"""
    )
    for flag in (
        "prepared",
        "erasing",
        "changes",
        "planned_changes",
        "awaits_answers",
        "refit_now",
    ):
        op.drop_column("projects", flag)


def _move_to(table: str, derived: dict[str, str], **columns: Any) -> None:
    """A column is either derived, or taken away from the projects."""
    key = sa.PrimaryKeyConstraint("project_id")
    create(table, reference("project_id", "projects"), key, **columns)
    names = " ".join(columns.values()).replace("?", "").split()
    values = ", ".join(derived.get(name, f'"{name}"') for name in names)
    listed = ", ".join(f'"{name}"' for name in names)
    op.execute(f"INSERT INTO {table} (project_id, {listed}) SELECT id, {values} FROM projects")
    for name in set(names) - derived.keys():
        op.drop_column("projects", name)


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
