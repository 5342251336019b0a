"""Language models as sources: their tokens and cap, one log of disclosures, vendors' webhooks."""

from alembic import op

from askless_store.migrations.columns import add, create, reference

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    add("rule_systems", "month", "text", "")
    for counter in ("lookups_in_month", "input_tokens", "output_tokens"):
        add("rule_systems", counter, "integer", "0")
    add("lookups", "unanswered", "text")
    add("tasks", "payee", "text")
    add("preparations", "shareable_tasks", "double")
    add("webhooks", "annotator", "integer")
    _move_disclosures_out_of_leases()


def _move_disclosures_out_of_leases() -> None:
    """They keep their ids, by which a reader of the log may be paging."""
    create(
        "disclosures",
        reference("project_id", "projects"),
        text="kind recipient worker request item_id?",
        integer="item?",
        boolean="masked",
        json="fields",
        indexes=["project_id item", "project_id id"],
    )
    op.execute(
        """INSERT INTO disclosures
            (id, project_id, created_at, kind, recipient, worker, request, item, masked, fields)
        SELECT leases.id, leases.project_id, leases.created_at, 'task', annotators.name,
            leases.worker, leases.token, leases.item, leases.masked, leases.fields
        FROM leases JOIN annotators
            ON annotators.project_id = leases.project_id AND annotators.number = leases.annotator"""
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "SELECT setval(pg_get_serial_sequence('disclosures', 'id'), max(id)) FROM disclosures"
        )
    op.drop_column("leases", "masked")
