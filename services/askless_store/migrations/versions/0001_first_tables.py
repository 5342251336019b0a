"""The tables of release 0.1.0."""

import sqlalchemy as sa

from askless_store.migrations.columns import create, reference

revision = "0001"
down_revision = None


def upgrade() -> None:
    create(
        "projects",
        sa.CheckConstraint(
            "spent >= 0 AND reserved >= 0 AND spent + reserved <= budget", name="budget"
        ),
        sa.UniqueConstraint("name"),
        text="name folder state stop_reason? options guidelines space_folder? "
        "sharing_folder? memo findings",
        integer="budget spent reserved batch_size planned_tasks buffer? lease_seconds demand "
        "class_revision next_item space_items featured_items groups encoded_groups "
        "sharing_items shareable_items sequence changes planned_changes round "
        "last_version pinned_version? findings_items",
        json="fields",
        boolean="starved prepared erasing awaits_answers refit_now",
        reuse_ids=False,
    )
    create("uploads", sa.UniqueConstraint("token"), text="token name")
    create(
        "annotators",
        reference("project_id", "projects"),
        sa.UniqueConstraint("project_id", "name"),
        sa.UniqueConstraint("project_id", "number"),
        integer="number price max_open_leases",
        text="name",
        boolean="expert external show_all_texts active away blocked",
        json="fields blocked_workers",
        double="last_seen",
    )
    create(
        "charges",
        reference("project_id", "projects"),
        integer="item? annotator? rule_system? price",
        text="item_id? source worker task? label?",
        indexes=["project_id annotator"],
    )
    create(
        "classes",
        reference("project_id", "projects"),
        sa.PrimaryKeyConstraint("project_id", "id"),
        integer="id merged_into?",
        text="name description",
        json="former_names",
    )
    create(
        "events",
        reference("project_id", "projects", nullable=True),
        text="actor action detail",
        indexes=["project_id"],
    )
    create(
        "imports",
        reference("project_id", "projects"),
        text="name folder digest",
        integer="first_item items",
        json="columns",
        boolean="has_accounts",
        indexes=["project_id"],
        reuse_ids=False,
    )
    create(
        "jobs",
        reference("project_id", "projects", nullable=True),
        sa.UniqueConstraint("token"),
        text="token kind lane? owner? request_id state folder error? result? file?",
        binary="params",
        integer="attempt crashes",
        double="due_at sent_at",
        indexes=["project_id lane", "state"],
        reuse_ids=False,
    )
    create(
        "keys",
        reference("project_id", "projects", nullable=True),
        sa.UniqueConstraint("digest"),
        sa.UniqueConstraint("token"),
        text="token digest name role kind parent?",
        integer="annotator?",
        double="expires_at?",
    )
    create(
        "models",
        reference("project_id", "projects"),
        sa.UniqueConstraint("project_id", "version"),
        integer="version sequence answers lookups",
        text="method folder space_folder",
        json="rule_epochs",
        boolean="final",
    )
    create(
        "rounds",
        reference("project_id", "projects"),
        integer="number spent",
        double="low? high?",
        indexes=["project_id"],
    )
    create(
        "rule_systems",
        reference("project_id", "projects"),
        sa.UniqueConstraint("project_id", "number"),
        integer="number price revision epoch covered_items live_lookups",
        text="name spec public_spec",
        boolean="is_remote imported_labels removed",
        json="code_counts",
        reuse_ids=False,
    )
    create(
        "tasks",
        reference("project_id", "projects"),
        integer="item annotator price answers holder?",
        text="item_id purpose text fields account? state lease?",
        boolean="needs_expert for_external shareable open charged",
        double="free_at",
        indexes=["project_id item", "project_id open id free_at", "project_id state holder"],
    )
    create(
        "webhooks",
        reference("project_id", "projects"),
        text="url secret",
        json="events",
        indexes=["project_id"],
        reuse_ids=False,
    )
    create(
        "answers",
        reference("project_id", "projects"),
        reference("task_id", "tasks", nullable=True),
        sa.UniqueConstraint("project_id", "sequence"),
        integer="sequence item annotator class_id? price supersedes?",
        text="worker kind purpose",
        indexes=["project_id item", "task_id"],
    )
    create(
        "artifacts",
        reference("project_id", "projects"),
        reference("rule_system_id", "rule_systems", nullable=True),
        text="folder",
        indexes=["project_id"],
    )
    create(
        "cached_codes",
        reference("rule_system_id", "rule_systems"),
        sa.PrimaryKeyConstraint("rule_system_id", "key"),
        text="key code?",
    )
    create(
        "leases",
        reference("project_id", "projects"),
        reference("task_id", "tasks"),
        sa.UniqueConstraint("token"),
        text="token worker idempotency_key?",
        integer="item? annotator count",
        boolean="masked",
        json="fields",
        indexes=["project_id annotator idempotency_key", "project_id item"],
    )
    create(
        "lookups",
        reference("project_id", "projects"),
        reference("rule_system_id", "rule_systems"),
        sa.UniqueConstraint("rule_system_id", "epoch", "item"),
        integer="epoch item price sequence?",
        text="item_id batch code?",
        indexes=["project_id sequence"],
    )
