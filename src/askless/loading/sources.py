"""What a language model needs of a stored project: its briefing, the policy and examples."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from threading import Lock

import polars as pl
from cachetools import TTLCache, cached

from askless.domain.frames import named
from askless.files.options import Layout
from askless.files.recovery import likely_layout
from askless.learning.audit.blinding import IS_AUDIT
from askless.learning.snapshot import IS_ANSWER, PRECEDENCE
from askless.loading.catalog import class_names, live_classes
from askless.loading.evidence import to_snapshot
from askless.loading.rounds import load_snapshot
from askless.loading.rows import (
    COMMON_TEXTS_FILE,
    find_items,
    find_original,
    holders_of,
    open_import,
)
from askless.privacy.policy import Policy
from askless.runtime.storage import Storage
from askless.sources.examples import MOST_EXAMPLES, Examples
from askless.sources.outgoing import Dispatch
from askless.sources.prompts import Briefing
from askless.sources.rows import rule_rows
from askless.sources.specs import LanguageModel, RuleSpec
from askless.v1 import store_pb2 as pb

# An entry cannot go stale. It expires so that erased rows leave memory.
_dispatches: TTLCache[Hashable, Dispatch] = TTLCache(8, 600)
_lock = Lock()


def briefing_of(project: pb.Catalog) -> Briefing:
    return Briefing(live_classes(project), project.guidelines)


def policy_of(manifest: pb.Manifest) -> Policy:
    """Without the texts that many holders share, so that only declared rows may leave."""
    layouts = [
        Layout.model_validate_json(row.layout) if row.layout else Layout(columns=row.columns)
        for row in manifest.imports
    ]
    return Policy(list(manifest.project.share_when), layouts)


def drop_expired_dispatches() -> None:
    with _lock:
        _dispatches.expire()


def _made_from(_: Storage, manifest: pb.Manifest, spec: LanguageModel) -> Hashable:
    project = manifest.project
    files = manifest.sharing_folder, *(row.folder for row in manifest.imports)
    model = project.model.folder if spec.examples else ""
    return spec.model_dump_json(), briefing_of(project), tuple(project.share_when), files, model


def dispatch_for(storage: Storage, manifest: pb.Manifest, spec: RuleSpec) -> Dispatch:
    if isinstance(spec, LanguageModel):
        return _for_model(storage, manifest, spec)
    return Dispatch(spec)


@cached(_dispatches, key=_made_from, lock=_lock)
def _for_model(storage: Storage, manifest: pb.Manifest, spec: LanguageModel) -> Dispatch:
    policy = policy_of(manifest)
    if spec.is_restricted and manifest.sharing_folder:  # It is missing while holders are counted.
        file = storage.read(manifest.sharing_folder) / COMMON_TEXTS_FILE
        policy = replace(policy, common_texts=pl.read_parquet(file, glob=False).to_series())
    dispatch = Dispatch(spec, briefing_of(manifest.project), policy)
    if not (spec.examples and manifest.project.HasField("model")):
        return dispatch
    return replace(dispatch, examples=_examples(storage, manifest, dispatch))


def whole_rows(
    storage: Storage, manifest: pb.Manifest, numbers: Sequence[int]
) -> Iterator[tuple[pl.DataFrame, Layout]]:
    """Some items as `rule_rows` with `item` and every column, an import at a time."""
    for row in holders_of(manifest, numbers):
        own, later = pb.Manifest(imports=[row]), [n for n in numbers if n >= row.first_item]
        items = find_items(storage, own, later).collect()
        if not items.is_empty():
            original = find_original(storage, own, later).collect()
            rows = rule_rows(items, original, original.columns).with_columns(items["item"])
            yield rows, likely_layout(open_import(storage, row))


def _examples(storage: Storage, manifest: pb.Manifest, dispatch: Dispatch) -> Examples:
    """From the answers that the serving model learned from, but for any audited item's."""
    snapshot = to_snapshot(load_snapshot(storage.read(manifest.project.model.folder)))
    answers = snapshot.answers.filter(IS_ANSWER, ~IS_AUDIT.any().over("item"))
    standing = answers.sort(*PRECEDENCE, "sequence").unique("item", keep="last").sort("sequence")
    names = class_names(manifest.project).by_id
    labels = standing.drop_nulls("class_id").tail(MOST_EXAMPLES)
    labels = labels.select("item", label=named("class_id", names))
    texts = [
        rows.select("item", dispatch.example_texts(rows, layout))
        for rows, layout in whole_rows(storage, manifest, labels["item"].to_list())
    ]
    known = pl.concat([pl.DataFrame(schema={"item": pl.Int64, "text": pl.String}), *texts])
    return Examples(labels.join(known, "item", maintain_order="left"))
