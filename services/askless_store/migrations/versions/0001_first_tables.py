"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "projects",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("stop_reason", sa.Text(), nullable=True),
        sa.Column("budget", INTEGER, nullable=False),
        sa.Column("spent", INTEGER, nullable=False),
        sa.Column("reserved", INTEGER, nullable=False),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("guidelines", sa.Text(), nullable=False),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.Column("batch_size", INTEGER, nullable=False),
        sa.Column("starved", sa.Boolean(), nullable=False),
        sa.Column("planned_tasks", INTEGER, nullable=False),
        sa.Column("buffer", INTEGER, nullable=True),
        sa.Column("lease_seconds", INTEGER, nullable=False),
        sa.Column("demand", INTEGER, nullable=False),
        sa.Column("class_revision", INTEGER, nullable=False),
        sa.Column("next_item", INTEGER, nullable=False),
        sa.Column("prepared", sa.Boolean(), nullable=False),
        sa.Column("erasing", sa.Boolean(), nullable=False),
        sa.Column("space_folder", sa.Text(), nullable=True),
        sa.Column("space_items", INTEGER, nullable=False),
        sa.Column("featured_items", INTEGER, nullable=False),
        sa.Column("groups", INTEGER, nullable=False),
        sa.Column("encoded_groups", INTEGER, nullable=False),
        sa.Column("sharing_folder", sa.Text(), nullable=True),
        sa.Column("sharing_items", INTEGER, nullable=False),
        sa.Column("shareable_items", INTEGER, nullable=False),
        sa.Column("sequence", INTEGER, nullable=False),
        sa.Column("changes", INTEGER, nullable=False),
        sa.Column("planned_changes", INTEGER, nullable=False),
        sa.Column("awaits_answers", sa.Boolean(), nullable=False),
        sa.Column("refit_now", sa.Boolean(), nullable=False),
        sa.Column("round", INTEGER, nullable=False),
        sa.Column("last_version", INTEGER, nullable=False),
        sa.Column("pinned_version", INTEGER, nullable=True),
        sa.Column("memo", sa.Text(), nullable=False),
        sa.Column("findings", sa.Text(), nullable=False),
        sa.Column("findings_items", INTEGER, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.CheckConstraint(
            "spent >= 0 AND reserved >= 0 AND spent + reserved <= budget",
            name=op.f("ck_projects_budget"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_projects")),
        sa.UniqueConstraint("name", name=op.f("uq_projects_name")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "uploads",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_uploads")),
        sa.UniqueConstraint("token", name=op.f("uq_uploads_token")),
    )
    op.create_table(
        "annotators",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("price", INTEGER, nullable=False),
        sa.Column("expert", sa.Boolean(), nullable=False),
        sa.Column("external", sa.Boolean(), nullable=False),
        sa.Column("show_all_texts", sa.Boolean(), nullable=False),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.Column("max_open_leases", INTEGER, nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("away", sa.Boolean(), nullable=False),
        sa.Column("blocked", sa.Boolean(), nullable=False),
        sa.Column("blocked_workers", sa.JSON(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_annotators_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_annotators")),
        sa.UniqueConstraint("project_id", "name", name=op.f("uq_annotators_project_id_name")),
        sa.UniqueConstraint("project_id", "number", name=op.f("uq_annotators_project_id_number")),
    )
    op.create_table(
        "charges",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("item", INTEGER, nullable=True),
        sa.Column("item_id", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("annotator", INTEGER, nullable=True),
        sa.Column("rule_system", INTEGER, nullable=True),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("task", sa.Text(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("price", INTEGER, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_charges_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_charges")),
    )
    op.create_index("ix_charges_project_id_annotator", "charges", ["project_id", "annotator"])

    op.create_table(
        "classes",
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("id", INTEGER, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("former_names", sa.JSON(), nullable=False),
        sa.Column("merged_into", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_classes_project_id")
        ),
        sa.PrimaryKeyConstraint("project_id", "id", name=op.f("pk_classes")),
    )
    op.create_table(
        "events",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=True),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_events_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
    )
    op.create_index("ix_events_project_id", "events", ["project_id"])

    op.create_table(
        "imports",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("first_item", INTEGER, nullable=False),
        sa.Column("items", INTEGER, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("columns", sa.JSON(), nullable=False),
        sa.Column("has_accounts", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_imports_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_imports")),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_imports_project_id", "imports", ["project_id"])

    op.create_table(
        "jobs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=True),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=True),
        sa.Column("params", sa.LargeBinary(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("crashes", INTEGER, nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("sent_at", sa.Double(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("file", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_jobs_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
        sa.UniqueConstraint("token", name=op.f("uq_jobs_token")),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_project_id_lane", "jobs", ["project_id", "lane"])
    op.create_index("ix_jobs_state", "jobs", ["state"])

    op.create_table(
        "keys",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("project_id", INTEGER, nullable=True),
        sa.Column("annotator", INTEGER, nullable=True),
        sa.Column("parent", sa.Text(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_keys_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_keys")),
        sa.UniqueConstraint("digest", name=op.f("uq_keys_digest")),
        sa.UniqueConstraint("token", name=op.f("uq_keys_token")),
    )
    op.create_table(
        "models",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("version", INTEGER, nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("sequence", INTEGER, nullable=False),
        sa.Column("answers", INTEGER, nullable=False),
        sa.Column("lookups", INTEGER, nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("space_folder", sa.Text(), nullable=False),
        sa.Column("rule_epochs", sa.JSON(), nullable=False),
        sa.Column("final", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_models_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_models")),
        sa.UniqueConstraint("project_id", "version", name=op.f("uq_models_project_id_version")),
    )
    op.create_table(
        "rounds",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("spent", INTEGER, nullable=False),
        sa.Column("low", sa.Double(), nullable=True),
        sa.Column("high", sa.Double(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_rounds_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rounds")),
    )
    op.create_index("ix_rounds_project_id", "rounds", ["project_id"])

    op.create_table(
        "rule_systems",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("price", INTEGER, nullable=False),
        sa.Column("spec", sa.Text(), nullable=False),
        sa.Column("public_spec", sa.Text(), nullable=False),
        sa.Column("is_remote", sa.Boolean(), nullable=False),
        sa.Column("imported_labels", sa.Boolean(), nullable=False),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("epoch", INTEGER, nullable=False),
        sa.Column("covered_items", INTEGER, nullable=False),
        sa.Column("code_counts", sa.JSON(), nullable=False),
        sa.Column("live_lookups", INTEGER, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_rule_systems_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rule_systems")),
        sa.UniqueConstraint("project_id", "number", name=op.f("uq_rule_systems_project_id_number")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tasks",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("item", INTEGER, nullable=False),
        sa.Column("item_id", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("fields", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=True),
        sa.Column("annotator", INTEGER, nullable=False),
        sa.Column("price", INTEGER, nullable=False),
        sa.Column("needs_expert", sa.Boolean(), nullable=False),
        sa.Column("for_external", sa.Boolean(), nullable=False),
        sa.Column("shareable", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("charged", sa.Boolean(), nullable=False),
        sa.Column("answers", INTEGER, nullable=False),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("holder", INTEGER, nullable=True),
        sa.Column("free_at", sa.Double(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_tasks_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tasks")),
    )
    op.create_index("ix_tasks_project_id_item", "tasks", ["project_id", "item"])
    op.create_index(
        "ix_tasks_project_id_open_id_free_at", "tasks", ["project_id", "open", "id", "free_at"]
    )
    op.create_index("ix_tasks_project_id_state_holder", "tasks", ["project_id", "state", "holder"])

    op.create_table(
        "webhooks",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("events", sa.JSON(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_webhooks_project_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhooks")),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_webhooks_project_id", "webhooks", ["project_id"])

    op.create_table(
        "answers",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("sequence", INTEGER, nullable=False),
        sa.Column("item", INTEGER, nullable=False),
        sa.Column("annotator", INTEGER, nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("class_id", INTEGER, nullable=True),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("price", INTEGER, nullable=False),
        sa.Column("task_id", INTEGER, nullable=True),
        sa.Column("supersedes", INTEGER, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_answers_project_id")
        ),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name=op.f("fk_answers_task_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_answers")),
        sa.UniqueConstraint("project_id", "sequence", name=op.f("uq_answers_project_id_sequence")),
    )
    op.create_index("ix_answers_project_id_item", "answers", ["project_id", "item"])
    op.create_index("ix_answers_task_id", "answers", ["task_id"])

    op.create_table(
        "artifacts",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("rule_system_id", INTEGER, nullable=True),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_artifacts_project_id")
        ),
        sa.ForeignKeyConstraint(
            ["rule_system_id"], ["rule_systems.id"], name=op.f("fk_artifacts_rule_system_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_artifacts")),
    )
    op.create_index("ix_artifacts_project_id", "artifacts", ["project_id"])

    op.create_table(
        "cached_codes",
        sa.Column("rule_system_id", INTEGER, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("code", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["rule_system_id"], ["rule_systems.id"], name=op.f("fk_cached_codes_rule_system_id")
        ),
        sa.PrimaryKeyConstraint("rule_system_id", "key", name=op.f("pk_cached_codes")),
    )
    op.create_table(
        "leases",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("task_id", INTEGER, nullable=False),
        sa.Column("item", INTEGER, nullable=True),
        sa.Column("annotator", INTEGER, nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("count", INTEGER, nullable=False),
        sa.Column("masked", sa.Boolean(), nullable=False),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_leases_project_id")),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name=op.f("fk_leases_task_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_leases")),
        sa.UniqueConstraint("token", name=op.f("uq_leases_token")),
    )
    op.create_index(
        "ix_leases_project_id_annotator_idempotency_key",
        "leases",
        ["project_id", "annotator", "idempotency_key"],
    )
    op.create_index("ix_leases_project_id_item", "leases", ["project_id", "item"])

    op.create_table(
        "lookups",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project_id", INTEGER, nullable=False),
        sa.Column("rule_system_id", INTEGER, nullable=False),
        sa.Column("epoch", INTEGER, nullable=False),
        sa.Column("item", INTEGER, nullable=False),
        sa.Column("item_id", sa.Text(), nullable=False),
        sa.Column("price", INTEGER, nullable=False),
        sa.Column("batch", sa.Text(), nullable=False),
        sa.Column("sequence", INTEGER, nullable=True),
        sa.Column("code", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project_id"], ["projects.id"], name=op.f("fk_lookups_project_id")
        ),
        sa.ForeignKeyConstraint(
            ["rule_system_id"], ["rule_systems.id"], name=op.f("fk_lookups_rule_system_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_lookups")),
        sa.UniqueConstraint(
            "rule_system_id", "epoch", "item", name=op.f("uq_lookups_rule_system_id_epoch_item")
        ),
    )
    op.create_index("ix_lookups_project_id_sequence", "lookups", ["project_id", "sequence"])
