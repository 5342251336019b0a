"""The last step of a round: the plan, with what the store needs to hand its tasks out."""

import json
from typing import Any

import polars as pl

from askless.domain.accounts import account_key
from askless.learning import cycle
from askless.loading.evidence import to_snapshot
from askless.loading.rounds import load_ranking, load_snapshot
from askless.loading.rows import SHARED_FIELD, SHARING_FILE, find_items, find_original, scan_items
from askless.runtime.jobs.runner import Work
from askless.runtime.storage import Storage
from askless.sources.rows import ITEM_ID
from askless.v1 import store_pb2 as pb


def route(work: Work) -> pb.JobOutput:
    stored = load_snapshot(work.storage.read(work.params.model.folder))
    ranking = load_ranking(work.storage.read(work.params.input_folder))
    plan = cycle.route(ranking, to_snapshot(stored))
    proposal = pb.Proposal(
        stop=plan.stop,
        findings=plan.findings.model_dump_json(),
        memo=json.dumps(plan.memo, sort_keys=True),
        next_item=stored.manifest.next_item,
    )
    asked = [task.item for task in plan.tasks]
    rows = _rows(work.storage, stored.manifest, asked)
    shareable = _shareable(work.storage, stored.manifest, asked)
    for task in plan.tasks:
        item, original = rows[task.item]
        fields = original | {name: item[name] for name in ("id", "amount", "date")}
        shared = shareable.get(task.item, {})
        if shared.get("mcc"):
            fields.setdefault("mcc", shared["mcc"])
        proposal.tasks.add(
            item=task.item,
            annotator=task.annotator,
            purpose=task.purpose,
            item_id=item["id"],
            text=item["text"],
            fields=json.dumps(fields, default=str),
            account=item["account"],
            shareable=bool(shared),
            payee=shared.get("payee"),
            shared_fields=_shared_fields(shared),
        )
    looked_up = find_items(work.storage, stored.manifest, [lookup.item for lookup in plan.lookups])
    ids = dict(looked_up.select("item", ITEM_ID).collect().iter_rows())
    for lookup in plan.lookups:
        proposal.lookups.add(**vars(lookup), item_id=ids[lookup.item])
    return pb.JobOutput(proposal=proposal)


def _rows(
    storage: Storage, manifest: pb.Manifest, numbers: list[int]
) -> dict[int, tuple[dict[str, Any], dict[str, str | None]]]:
    found = find_items(storage, manifest, numbers).with_columns(
        ITEM_ID, account_key(pl.col("account"))
    )
    items, original = pl.collect_all([found, find_original(storage, manifest, numbers)])
    return {
        item["item"]: (item, {name: None if v is None else str(v) for name, v in own.items()})
        for item, own in zip(items.to_dicts(), original.to_dicts(), strict=True)
    }


def _shareable(
    storage: Storage, manifest: pb.Manifest, numbers: list[int]
) -> dict[int, dict[str, Any]]:
    """The items that a vendor may see, each with its line of the sharing file.

    From the file, not the plan: a method's slip must not show a vendor a text.
    """
    if not manifest.sharing_folder:
        return {}
    flags = pl.scan_parquet(storage.read(manifest.sharing_folder) / SHARING_FILE, glob=False)
    items = pl.concat(
        [scan_items(storage, manifest.imports).select("item"), flags], how="horizontal"
    )
    shared = items.filter("shareable", pl.col("item").is_in(numbers)).collect()
    return {row["item"]: row for row in shared.iter_rows(named=True)}


def _shared_fields(shared: dict[str, Any]) -> list[str]:
    """The further columns that may go with an item."""
    allowed = [name for name, value in shared.items() if value]
    return [
        n.removeprefix(SHARED_FIELD) for n in allowed if n == "mcc" or n.startswith(SHARED_FIELD)
    ]
