"""Building a feature space, and encoding the groups that have no features yet."""

import polars as pl

from askless.domain.groups import summarise_groups
from askless.domain.project_settings import LearningOptions
from askless.learning.method import method_named
from askless.loading.catalog import live_classes
from askless.loading.learning import FEATURES_FILE, SPACE_FOLDER, load_space
from askless.loading.rows import imports_between, scan_items
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb

_GROUPS_FILE = "groups.parquet"


def prepare(work: Work) -> pb.JobOutput:
    """List the new groups, heaviest first; the store cuts the list into `encode` jobs."""
    manifest, params = work.manifest(), work.params
    new = scan_items(work.storage, imports_between(manifest, params.start, params.stop))
    new = new.select("item", "group", "text", "amount")
    groups = summarise_groups(new)
    if params.space_folder:
        old = scan_items(work.storage, imports_between(manifest, 0, params.start)).select("group")
        known = old.filter(pl.col("group").is_in(groups["group"].implode())).unique().collect()
        groups = groups.filter(~pl.col("group").is_in(known["group"].implode()))
    else:
        options = LearningOptions.model_validate_json(manifest.project.options)
        if options.encoder == "auto":
            options = options.model_copy(update={"encoder": work.settings.encoder})
        classes = live_classes(manifest.project)
        space = method_named(options.method).build_space(new, classes, options)
        (work.out / SPACE_FOLDER).mkdir()
        space.save(work.out / SPACE_FOLDER, with_encoder=True)
    groups.write_parquet(work.out / _GROUPS_FILE)
    return pb.JobOutput(count=groups.height)


def encode(work: Work) -> pb.JobOutput:
    params = work.params
    project = work.store.GetCatalog(pb.ProjectRef(project=work.job.project))
    method = LearningOptions.model_validate_json(project.options).method
    groups = pl.scan_parquet(work.storage.read(params.input_folder) / _GROUPS_FILE, glob=False)
    block = groups.slice(params.start, params.stop - params.start).collect()
    features = load_space(work.storage, method, params.space_folder).encode(block)
    features.write_parquet(work.out / FEATURES_FILE, compression="lz4")
    return pb.JobOutput()
