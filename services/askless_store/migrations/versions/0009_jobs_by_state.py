"""A project's pending jobs are found without reading the day's finished ones."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.drop_index("ix_jobs_project_id_lane", "jobs")
    op.create_index(None, "jobs", ["project_id", "state", "lane", "kind"])
