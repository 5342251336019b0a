"""Scoring on the audit: each version's labels as they would be without the audit's answers."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import polars as pl

from askless.api.evaluation import Evaluation
from askless.domain.classes import ClassNames
from askless.domain.frames import named
from askless.errors import InvalidInputError
from askless.learning import cycle
from askless.learning.audit import notes
from askless.learning.audit.measuring import money_so_far, rows_so_far
from askless.learning.audit.state import AuditState
from askless.learning.evaluation.scores import compare, score, score_model
from askless.learning.labels import UNCLASSIFIABLE
from askless.learning.method import Model, Pool
from askless.learning.snapshot import Snapshot


class Version(NamedTuple):
    model: Model
    pool: Pool  # with features that the model can read
    rule_systems: Collection[int]


def evaluate_audit(
    versions: Mapping[int | None, Version], snapshot: Snapshot, names: ClassNames
) -> Evaluation:
    state, uniform, scores = AuditState.of(snapshot), {}, []
    for number, version in versions.items():
        sample = cycle.audit_sample(version.model, version.pool, snapshot, version.rule_systems)
        rows = rows_so_far(sample, state)
        if not rows["truth"].count():
            raise InvalidInputError(
                "The audit has no answers about the pool as it is now. Give a labelled file."
            )
        uniform[number] = _with_names(rows, version, names)
        money = score(money_so_far(sample, state))
        by_money = (money.accuracy or 0, money.interval) if money.interval else None
        scores.append(score_model(number, uniform[number], names, by_money))
    judges = [one for one in snapshot.annotators if one.id in rows["annotator"]]
    said = [*notes.on_open_rows(sample, snapshot, state), *notes.on_answers(rows, judges, state)]
    if sample.uniform.trusted:
        said.append(f"{sample.uniform.trusted:,.0f} rows with trusted labels are left out.")
    return Evaluation(
        on="audit",
        rows=rows["truth"].count(),
        currency=sample.currency,
        models=scores,
        comparisons=compare(uniform),
        notes=said,
        file=None,
    )


def _with_names(rows: pl.DataFrame, version: Version, names: ClassNames) -> pl.DataFrame:
    rows = rows.join(version.pool.index.named(rows["item"]), on="item", maintain_order="left")
    return rows.select(
        label=named("label", names.by_id, otherwise=UNCLASSIFIABLE),
        truth=named("truth", names.by_id),
        known=version.model.familiarity(rows["group"])["known"],
    )
