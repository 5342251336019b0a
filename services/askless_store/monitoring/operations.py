"""Recording what scoring has measured, and showing it."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, date, datetime

from google.protobuf.json_format import Parse
from sqlalchemy import select

from askless.api import monitoring as api
from askless.v1 import serving_pb2
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.jobs.queue import enqueue, params_of
from askless_store.jobs.tables import Job
from askless_store.lookups.queries import rule_systems_of
from askless_store.models.operations import model_message, serving_model
from askless_store.models.tables import Model
from askless_store.monitoring import episodes
from askless_store.monitoring.episodes import Signal
from askless_store.monitoring.tables import Watch, WatchedPeriod
from askless_store.projects.tables import Project
from askless_store.queries import delete_of, row_of, rows_of
from askless_store.registry import applies, reads, writes

_PERIODS_KEPT = 400  # of each origin
_FEWEST_NEW_ITEMS = 200  # Smaller imports, such as pushes, wait for the next ones.


@writes
def record_traffic(db: Db, project: Project, traffic: serving_pb2.Traffic) -> None:
    _record(db, project, "predictions", traffic)


@reads
def get_monitoring(db: Db, project: Project) -> api.Monitoring:
    periods = shown_periods(db, project, rows_of(db, WatchedPeriod, project))
    return api.Monitoring(periods=periods, decay=episodes.decay_of(db, project))


def watch_import(db: Db, project: Project, first_item: int) -> None:
    """For the transaction that adds the items from `first_item` on."""
    if (model := serving_model(db, project)) is None:
        return
    watch = episodes.watch_of(db, project)
    start = watch.next_item = min(first_item, watch.next_item or first_item)
    if project.next_item - start >= _FEWEST_NEW_ITEMS:
        version = model_message(model, rule_systems_of(db, project))
        params = pb.JobParams(model=version, start=start, stop=project.next_item)
        enqueue(db, project, "watch", params, lane="watch")
        watch.next_item = project.next_item


@applies("watch")
def _watched(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    if output.result:
        _record(
            db,
            project,
            "imports",
            Parse(output.result, serving_pb2.Traffic()),
            params_of(job).start,
        )


def forget_monitoring(db: Db, project: Project) -> None:
    for table in (Watch, WatchedPeriod):
        delete_of(db, table, project)


def shown_periods(
    db: Db, project: Project, periods: Iterable[WatchedPeriod]
) -> list[api.WatchedPeriod]:
    sources = episodes.source_names(db, project)
    return [_shown(period, sources) for period in periods]


def _record(
    db: Db,
    project: Project,
    origin: str,
    traffic: serving_pb2.Traffic,
    first_item: int | None = None,
) -> None:
    tallies = [tally for tally in traffic.tallies if tally.rows]
    if not tallies:
        return
    period = _period(db, project, origin)
    period.version, sums = traffic.version, dict(period.sums)
    for tally in tallies:
        rows, total, expected = sums.get(tally.signal, (0, 0, None))
        expected = tally.expected if tally.HasField("expected") else expected
        sums[tally.signal] = rows + tally.rows, total + tally.total, expected
    period.sums = sums

    standing = episodes.signals_of(db, project, episodes.watch_of(db, project))
    before = {signal.name: signal for signal in standing if signal.origin == origin}
    model = row_of(db, Model, project, Model.version == traffic.version)
    changed = []
    for tally in (tally for tally in traffic.tallies if tally.HasField("expected")):
        signal = before.get(tally.signal, Signal(origin, tally.signal))
        doubt = signal.doubt.after(tally.change)
        if tally.change > 0 and first_item is not None and model:
            signal = replace(signal, first_item=first_item, answers=model.answers)
        changed.append(replace(signal, level=doubt.level, raised=doubt.suspended))
    episodes.update(db, project, changed, traffic.version)


def _period(db: Db, project: Project, origin: str) -> WatchedPeriod:
    today = datetime.now(UTC).date().isoformat()
    own = WatchedPeriod.origin == origin
    if origin == "predictions" and (
        period := row_of(db, WatchedPeriod, project, own, WatchedPeriod.day == today)
    ):
        return period
    newest = select(WatchedPeriod.id).filter_by(project_id=project.id, origin=origin)
    old = db.scalar(newest.order_by(WatchedPeriod.id.desc()).offset(_PERIODS_KEPT - 1).limit(1))
    delete_of(db, WatchedPeriod, project, own, WatchedPeriod.id <= (old or 0))
    db.add(period := WatchedPeriod(project_id=project.id, origin=origin, day=today, sums={}))
    return period


def _shown(period: WatchedPeriod, sources: dict[str, str]) -> api.WatchedPeriod:
    means = {
        signal: api.Measure(value=total / rows, expected=expected)
        for signal, (rows, total, expected) in period.sums.items()
    }
    confidence = None
    if unsure := means.get("unsure"):
        expected = None if unsure.expected is None else 1 - unsure.expected
        confidence = api.Measure(value=1 - unsure.value, expected=expected)
    return api.WatchedPeriod(
        origin=period.origin,
        day=date.fromisoformat(period.day),
        model_version=period.version,
        rows=period.sums["unseen"][0],
        confidence=confidence,
        unseen=means["unseen"],
        disagreement=[
            api.Disagreement(source=name, rows=period.sums[signal][0], **dict(means[signal]))
            for signal, name in sources.items()
            if signal in means
        ],
    )
