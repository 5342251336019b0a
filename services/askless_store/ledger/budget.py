"""Moving a project's money between free, reserved and spent."""

from sqlalchemy import update

from askless_store.database import Db
from askless_store.projects.tables import Project


def reserve(db: Db, project: Project, amount: int) -> bool:
    """The one place where money is committed, and only while the budget has it."""
    query = (
        update(Project)
        .where(
            Project.id == project.id, Project.spent + Project.reserved + amount <= Project.budget
        )
        .values(reserved=Project.reserved + amount)
        .returning(Project.reserved)
    )
    return db.scalar(query) is not None


def release(project: Project, amount: int) -> None:
    project.reserved -= amount


def spend(project: Project, amount: int) -> None:
    """Turn reserved money into spent money, or back if the amount is negative."""
    project.reserved -= amount
    project.spent += amount
