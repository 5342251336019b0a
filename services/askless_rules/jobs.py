"""The jobs of the `rules` queue."""

import polars as pl

from askless.jobs.runner import Work
from askless.rules.specs import RuleSpec
from askless.rules.systems import cache_keys, open_rule_system
from askless.stored.catalog import fetch_spec
from askless.stored.rows import (
    CODES_FILE,
    codes_to_messages,
    fetch_items,
    imports_between,
    rule_rows,
    scan_items,
    scan_original,
)
from askless.v1 import store_pb2 as pb

_ROWS_AT_ONCE = 1_000_000
_CODES_COUNTED = 1_000


def cover(work: Work) -> pb.JobOutput:
    """Apply a free rule system to every item of a range."""
    spec = _spec(work)
    parts = []
    with open_rule_system(spec) as caller:
        for row in imports_between(work.manifest(), work.params.start, work.params.stop):
            items = scan_items(work.storage, [row])
            original = scan_original(work.storage, [row])
            wanted = original.select(pl.selectors.by_name(spec.columns, require_all=False))
            for start in range(0, max(row.items, 1), _ROWS_AT_ONCE):
                part, own = (
                    frame.slice(start, _ROWS_AT_ONCE).collect() for frame in (items, wanted)
                )
                parts.append(caller.look_up(rule_rows(part, own, spec.columns), work.job.id))
    codes = pl.concat(parts)
    codes.to_frame("code").write_parquet(work.out / CODES_FILE)
    counts = codes.drop_nulls().value_counts(sort=True).head(_CODES_COUNTED)
    return pb.JobOutput(code_counts=dict(counts.iter_rows()))


def look_up(work: Work) -> pb.JobOutput:
    """Send the reserved lookups, a batch at a time. An outage postpones the job."""
    spec = _spec(work)
    which = pb.RuleSystemRef(project=work.job.project, id=work.params.rule_system)
    with open_rule_system(spec) as caller:
        while (batch := work.store.NextLookups(which)).key:
            items, original = fetch_items(work.storage, work.manifest(), batch.items)
            rows = rule_rows(items, original, spec.columns)
            batch.codes.extend(codes_to_messages(caller.look_up(rows, batch.key)))
            if spec.is_remote:
                batch.cache_keys.extend(cache_keys(spec, rows))
            work.store.RecordLookups(batch)
    return pb.JobOutput()


def _spec(work: Work) -> RuleSpec:
    return fetch_spec(work.store, work.job.project, work.params.rule_system)
