"""The jobs of the `rules` queue."""

import threading
from collections.abc import Sequence

import polars as pl

from askless.files.imports import later_labels
from askless.loading.catalog import fetch_spec
from askless.loading.rows import (
    CODES_FILE,
    answers_to_messages,
    find_items,
    find_original,
    imports_between,
    only_columns,
    open_import,
    scan_items,
    scan_original,
)
from askless.loading.sources import dispatch_for, whole_rows
from askless.runtime.jobs.runner import Work
from askless.sources.outgoing import Dispatch
from askless.sources.replies import Unanswered
from askless.sources.rows import IMPORTED_LABELS, rule_rows
from askless.sources.specs import RuleSpec
from askless.sources.systems import RuleCaller, cache_keys, open_rule_system
from askless.v1 import store_pb2 as pb
from askless_rules.departures import departure, tokens_message

_ROWS_AT_ONCE = 1_000_000
_CODES_COUNTED = 1_000
_covering = threading.Lock()  # Unlike lookups, it computes and takes memory: one at a time.


def cover(work: Work) -> pb.JobOutput:
    """Apply a free rule system to every item of a range."""
    spec = _spec(work)
    manifest, parts = work.manifest(), []
    labels = _later_labels(work, spec, manifest)
    with _covering, open_rule_system(spec) as caller:
        for row in imports_between(manifest, work.params.start, work.params.stop):
            items = scan_items(work.storage, [row])
            wanted = only_columns(scan_original(work.storage, [row]), spec.columns)
            for start in range(0, max(row.items, 1), _ROWS_AT_ONCE):
                part, own = (
                    frame.slice(start, _ROWS_AT_ONCE).collect() for frame in (items, wanted)
                )
                rows = rule_rows(_relabelled(part, labels), own, spec.columns)
                parts.append(caller.look_up(rows, work.job.id))
    codes = pl.concat(parts)
    codes.to_frame("code").write_parquet(work.out / CODES_FILE)
    counts = codes.drop_nulls().value_counts(sort=True).head(_CODES_COUNTED)
    return pb.JobOutput(code_counts=dict(counts.iter_rows()))


def look_up(work: Work) -> pb.JobOutput:
    """Send the reserved lookups, a batch at a time. An outage postpones the job."""
    which = pb.RuleSystemRef(project=work.job.project, id=work.params.rule_system)
    batch = work.store.NextLookups(which)
    spec, revision = _spec(work), batch.revision
    # After a change to the source, another job takes over with the new spec.
    while batch.key and batch.revision == revision:
        manifest = work.manifest()
        dispatch = dispatch_for(work.storage, manifest, spec)
        waiting = _rows(work, manifest, dispatch, batch.waiting)
        read = set(batch.waiting)
        with open_rule_system(spec, dispatch.briefing) as caller:
            while batch.key and batch.revision == revision and read.issuperset(batch.items):
                rows = waiting.filter(pl.col("item").is_in(list(batch.items))).sort("item")
                _send(work, manifest, dispatch, caller, batch, rows)
                batch = work.store.NextLookups(which)
    return pb.JobOutput()


def _send(
    work: Work,
    manifest: pb.Manifest,
    dispatch: Dispatch,
    caller: RuleCaller,
    batch: pb.LookupBatch,
    rows: pl.DataFrame,
) -> None:
    leaving = dispatch.with_examples(rows.filter("may_leave"))
    if dispatch.spec.is_outside:
        cleared = departure(manifest, batch.rule_system, batch.revision, leaving, batch.key)
        work.store.ClearLookups(cleared)
    replies = caller.send(leaving, batch.key)
    sent = iter(answers_to_messages(replies.answers))
    kept = pb.Code(unanswered=Unanswered.PRIVATE)
    batch.ClearField("waiting")
    batch.codes.extend(next(sent) if may_leave else kept for may_leave in rows["may_leave"])
    batch.tokens.CopyFrom(tokens_message(replies.tokens))
    if dispatch.spec.is_remote:
        batch.cache_keys.extend(cache_keys(dispatch.spec, rows, dispatch.briefing))
    work.store.RecordLookups(batch)
    if replies.outage:
        raise replies.outage


def _rows(
    work: Work, manifest: pb.Manifest, dispatch: Dispatch, numbers: Sequence[int]
) -> pl.DataFrame:
    """Read for many batches at once: in a large pool, a hundred items cost as much as all."""
    spec = dispatch.spec
    if spec.reads_whole_row:
        parts = whole_rows(work.storage, manifest, numbers)
        return pl.concat(dispatch.outgoing(rows, layout) for rows, layout in parts)
    items = find_items(work.storage, manifest, numbers).collect()
    items = _relabelled(items, _later_labels(work, spec, manifest))
    original = only_columns(find_original(work.storage, manifest, numbers), spec.columns)
    rows = rule_rows(items, original.collect(), spec.columns)
    return dispatch.outgoing(rows.with_columns(items["item"]))


def _later_labels(work: Work, spec: RuleSpec, manifest: pb.Manifest) -> pl.DataFrame | None:
    if IMPORTED_LABELS not in spec.columns:
        return None
    return later_labels([open_import(work.storage, row) for row in manifest.imports])


def _relabelled(items: pl.DataFrame, labels: pl.DataFrame | None) -> pl.DataFrame:
    return items if labels is None else items.update(labels, "item")


def _spec(work: Work) -> RuleSpec:
    return fetch_spec(work.store, work.job.project, work.params.rule_system)
