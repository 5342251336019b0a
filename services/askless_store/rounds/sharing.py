"""The job that works out what vendors may see."""

import polars as pl

from askless.files.cells import with_text
from askless.loading.rows import (
    SHARED_FIELD,
    SHARING_FILE,
    imports_between,
    only_columns,
    scan_items,
    scan_original,
)
from askless.privacy.sharing import as_shown, held_by_many
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb


def find_shareable(work: Work) -> pb.JobOutput:
    """A further column's value goes out only if enough holders have it with that text."""
    imports = imports_between(work.manifest(), 0, work.params.stop)
    items = scan_items(work.storage, imports).select("text", "account").collect()
    texts, accounts = as_shown(items["text"]), items["account"]
    flags = {"shareable": held_by_many([texts], accounts)}
    for field in work.params.fields if imports else ():
        column = with_text(only_columns(scan_original(work.storage, imports), [field]), [field])
        for values in column.collect():  # None, if no file has such a column.
            flags[SHARED_FIELD + field] = held_by_many([texts, as_shown(values)], accounts)
    pl.DataFrame(flags).write_parquet(work.out / SHARING_FILE)
    return pb.JobOutput(count=int(flags["shareable"].sum()))
