"""The latest periods as Prometheus gauges. Every replica reads them from the database."""

from collections.abc import Iterator

from prometheus_client import Gauge
from sqlalchemy import func, select

from askless.runtime.metrics import QUALITY_DROPPED, WATCHED
from askless_store.database import Database, Db
from askless_store.monitoring.episodes import decay_of
from askless_store.monitoring.operations import shown_periods
from askless_store.monitoring.tables import Watch, WatchedPeriod
from askless_store.projects.tables import Project

Series = tuple[Gauge, tuple[str, ...]]


class Gauges:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._published: set[Series] = set()

    def publish(self) -> None:
        with self._database.reading() as db:
            watched = db.scalars(select(Project).join(Watch)).all()
            values = dict(value for project in watched for value in _values(db, project))
        for (gauge, labels), value in values.items():
            gauge.labels(*labels).set(value)
        for gauge, labels in self._published - values.keys():
            gauge.remove(*labels)
        self._published = set(values)


def _values(db: Db, project: Project) -> Iterator[tuple[Series, float]]:
    yield (QUALITY_DROPPED, (project.name,)), decay_of(db, project) is not None
    own = select(func.max(WatchedPeriod.id)).filter_by(project_id=project.id)
    latest = select(WatchedPeriod).where(WatchedPeriod.id.in_(own.group_by(WatchedPeriod.origin)))
    for period in shown_periods(db, project, db.scalars(latest).all()):
        labels = project.name, period.origin
        yield (WATCHED["watched_rows"], labels), period.rows
        yield (WATCHED["unseen_share"], labels), period.unseen.value
        if period.confidence:
            yield (WATCHED["confidence"], labels), period.confidence.value
        for one in period.disagreement:
            yield (WATCHED["disagreement"], (*labels, one.source)), one.value
