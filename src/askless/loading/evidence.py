"""The store's snapshot, turned into the one that the cycle takes."""

import json
from itertools import pairwise

import polars as pl

from askless.domain.project_settings import LearningOptions
from askless.learning.snapshot import (
    FEEDBACK,
    IS_FEEDBACK,
    LOOKUPS,
    Annotator,
    RuleSystem,
    Snapshot,
)
from askless.loading.catalog import class_names, code_spec, current_ids, live_classes
from askless.sources.codes import to_class_ids
from askless.v1 import store_pb2 as pb

STORED_LOOKUPS = LOOKUPS.to_frame().drop("class_id").with_columns(code=pl.lit("")).schema


def to_snapshot(stored: pb.Snapshot) -> Snapshot:
    project = stored.manifest.project
    options = LearningOptions.model_validate_json(project.options)
    merged = {old: new for old, new in current_ids(project).items() if old != new}
    given = pl.read_ipc(stored.answers).with_columns(pl.col("class_id").replace(merged))
    return Snapshot(
        options=options.model_copy(update={"batch_size": stored.batch_size}),
        classes=live_classes(project),
        annotators=tuple(_annotator(row) for row in stored.annotators if row.name != FEEDBACK),
        rule_systems=tuple(map(to_rule_system, project.rule_systems)),
        budget=project.budget,
        committed=stored.committed,
        allowance=stored.allowance if stored.HasField("allowance") else None,
        new_from=stored.new_from,
        reviews=tuple(stored.reviews),
        round=stored.round,
        imports=tuple(row.first_item for row in stored.manifest.imports),
        items=sum(row.items for row in stored.manifest.imports),
        merged=merged,
        suspended=frozenset(rules.id for rules in project.rule_systems if rules.suspended),
        uncovered={rules.id: _uncovered(rules, stored.manifest) for rules in project.rule_systems},
        answers=given.filter(~IS_FEEDBACK),
        feedback=given.filter(IS_FEEDBACK),
        lookups=_lookups(pl.read_ipc(stored.lookups), project),
        open_tasks=pl.read_ipc(stored.open_tasks),
        open_lookups=pl.read_ipc(stored.open_lookups),
        memo=json.loads(stored.memo),
    )


def to_rule_system(rules: pb.RuleSystem) -> RuleSystem:
    return RuleSystem(
        rules.id, rules.name, rules.price, rules.covers_pool, rules.imported_labels, rules.external
    )


def _uncovered(rules: pb.RuleSystem, manifest: pb.Manifest) -> list[range]:
    column = None if rules.imported_labels else json.loads(rules.spec).get("column")
    imports = sorted((row for row in manifest.imports if row.items), key=lambda row: row.first_item)
    spans = pairwise([*(row.first_item for row in imports), manifest.next_item])
    return [
        range(*span)
        for row, span in zip(imports, spans, strict=True)
        if column and column not in row.columns
    ]


def _annotator(row: pb.Annotator) -> Annotator:
    return Annotator(
        id=row.id,
        name=row.name,
        price=row.price,
        expert=row.expert,
        external=row.restricted,
        available=row.available,
    )


def _lookups(stored: pl.DataFrame, project: pb.Catalog) -> pl.DataFrame:
    class_ids = class_names(project).ids
    parts = [
        stored.filter(rule_system=rules.id)
        .with_columns(class_id=to_class_ids(pl.col("code"), code_spec(rules), class_ids))
        .drop("code")
        for rules in project.rule_systems
    ]
    return pl.concat([LOOKUPS.to_frame(), *parts], rechunk=True)
