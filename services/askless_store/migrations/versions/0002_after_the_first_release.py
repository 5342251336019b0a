"""From release 0.1.0: settings as one document, rounds as a state machine, and one account key."""

import json

import polars as pl
import sqlalchemy as sa
from alembic import op

from askless.domain.accounts import account_key

revision = "0002"
down_revision = "0001"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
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
    # Holders are counted by the new key, before any further task goes to a vendor.
    op.execute("UPDATE projects SET sharing_items = 0, prepared = false WHERE sharing_items > 0")
    op.execute("UPDATE tasks SET shareable = false WHERE state = 'queued'")
    _withdraw_held_or_planned_for("annotators.external AND NOT annotators.show_all_texts", "queued")
    _withdraw_held_or_planned_for("NOT annotators.active", "leased")
    _gather_settings()
    _split_projects()


def _gather_settings() -> None:
    connection, old = op.get_bind(), ("options", "guidelines", "fields", "buffer", "lease_seconds")
    _add("projects", "settings", sa.Text(), "{}")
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
        _columns(INTEGER, "round batch_size planned_tasks demand findings_items sequence")
        + _columns(sa.Text(), "phase memo findings")
        + [
            sa.Column("starved", sa.Boolean(), nullable=False),
            sa.Column("findings_version", INTEGER),
        ],
        derived={"phase": phase, "findings_version": version, "sequence": "sequence"},
    )
    counts = "space_items featured_items groups encoded_groups sharing_items shareable_items"
    _move_to(
        "preparations",
        _columns(INTEGER, counts)
        + _columns(sa.JSON(), "sharing_fields")
        + [sa.Column(name, sa.Text()) for name in ("space_folder", "sharing_folder")],
        derived={"sharing_fields": "'[]'"},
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


def _columns(kind: sa.types.TypeEngine, names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _move_to(table: str, columns: list[sa.Column], derived: dict[str, str]) -> None:
    """A column is either derived, or taken away from the projects."""
    project = sa.Column("project_id", INTEGER, sa.ForeignKey("projects.id"), primary_key=True)
    op.create_table(table, project, *columns)
    names = [column.name for column in columns]
    values = ", ".join(derived.get(name, f'"{name}"') for name in names)
    listed = ", ".join(f'"{name}"' for name in names)
    op.execute(f"INSERT INTO {table} (project_id, {listed}) SELECT id, {values} FROM projects")
    for name in set(names) - derived.keys():
        op.drop_column("projects", name)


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
