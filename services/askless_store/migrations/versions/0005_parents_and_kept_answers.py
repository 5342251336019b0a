"""Classes have parents. An import may bring answers, come from a project, or hold many pushes."""

from askless_store.migrations.columns import add

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    add("classes", "parent", "text")
    for count in ("answers", "sequence", "pushes"):
        add("imports", count, "integer", "0")
    add("imports", "origin", "integer")
    add("imports", "place", "integer")
