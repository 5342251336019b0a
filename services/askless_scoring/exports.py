"""The labelled pool, the report of where the rules are wrong, and the fixes for them."""

import json

import polars as pl

from askless.api.files import RuleFixes
from askless.domain.frames import named
from askless.files.importing import ITEM_COLUMN
from askless.files.writing import with_labels, write_table
from askless.learning.rule_fixes import find_rule_fixes
from askless.loading.rows import amounts_of, scan_currencies, scan_items, scan_original
from askless.report.rule_errors import rule_errors_of
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb
from askless_scoring.labelling import Labelling


def export_labels(work: Work) -> pb.JobOutput:
    stored = _snapshot(work)
    labels = Labelling.of(work.storage, stored, work.params.model).labels().lazy()
    sources = labels.group_by("source").len().sort("len", descending=True).collect()
    # A file that only labelled known rows has no say in the columns.
    imports = [row for row in stored.manifest.imports if row.items]
    original = scan_original(work.storage, imports).drop(ITEM_COLUMN)
    file = f"labels.{work.params.format}"
    amounts = amounts_of(work.storage, imports) if file.endswith("xlsx") else ()
    rows = with_labels(original, labels.cast({"source": pl.String}))
    write_table(rows, work.out / file, amounts=amounts)
    result = {
        "rows": int(sources["len"].sum()),
        "sources": dict(sources.iter_rows()),
        "model_version": work.params.model.version,
    }
    return pb.JobOutput(file=file, result=json.dumps(result))


def export_rule_errors(work: Work) -> pb.JobOutput:
    stored = _snapshot(work)
    view, imports = Labelling.of(work.storage, stored, work.params.model), stored.manifest.imports
    accounts = scan_items(work.storage, imports).select("account").collect()
    particulars = accounts.hstack(scan_currencies(work.storage, imports).collect())
    table, summary = rule_errors_of(view.model, view.pool, view.snapshot, view.names, particulars)
    file = f"rule-errors.{work.params.format}"
    write_table(table, work.out / file)
    return pb.JobOutput(file=file, result=summary.model_dump_json())


def export_rule_fixes(work: Work) -> pb.JobOutput:
    view = Labelling.of(work.storage, _snapshot(work), work.params.model)
    fixes, left_out = find_rule_fixes(view.model, view.pool, view.snapshot)
    table = fixes.select(
        "keyword",
        named("class_id", view.names.by_id).alias("class"),
        pl.when("regex").then(pl.lit("yes")).otherwise(pl.lit("no")).alias("regex"),
        "rows",
        "example",
    )
    file = f"rule-fixes.{work.params.format}"
    write_table(table, work.out / file)
    result = RuleFixes(keywords=table.height, rows=int(table["rows"].sum()), left_out=left_out)
    return pb.JobOutput(file=file, result=result.model_dump_json())


def _snapshot(work: Work) -> pb.Snapshot:
    return work.store.GetSnapshot(pb.SnapshotRequest(project=work.job.project, all_features=True))


HANDLERS = {
    "export": export_labels,
    "rule_errors": export_rule_errors,
    "rule_fixes": export_rule_fixes,
}
