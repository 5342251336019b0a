"""One answer for each answered item, by people's answers alone: what a project hands on."""

from collections.abc import Collection

import polars as pl

from askless.learning.audit.state import AuditState
from askless.learning.snapshot import IS_ANSWER, IS_CORRECTION, IS_FEEDBACK, PRECEDENCE

_WORKER = {"annotator": pl.Int64, "worker": pl.String}


def verdicts(answers: pl.DataFrame, experts: Collection[int], state: AuditState) -> pl.DataFrame:
    """An expert's last word, or else what most of the others said. Blocked workers do not count.

    By `item`: `class_id` (null for "cannot tell"), the `annotator` and `worker` who last gave it,
    its `votes` and all `voters`. It is `decided` unless no class has most of the votes, and
    `believed` if nobody contradicts it and it does not rest on one doubted annotator's word.
    """
    blocked = pl.DataFrame(state.blocked, _WORKER, orient="row")
    expert, has_class = pl.col("expert"), pl.col("class_id").is_not_null()
    answers = (
        answers.filter(IS_ANSWER, ~IS_FEEDBACK)
        .join(blocked, on=list(_WORKER), how="anti")
        .with_columns(expert=pl.col("annotator").is_in(list(experts)) | IS_CORRECTION)
        .sort(*PRECEDENCE, "sequence")
    )
    rulings = answers.filter(expert).unique("item", keep="last")
    others = answers.join(rulings, on="item", how="anti", maintain_order="left")
    others = others.filter(has_class | ~has_class.any().over("item"))
    votes, voters = pl.col("votes"), pl.col("voters")
    doubted = pl.col("annotator").is_in([annotator for annotator, _ in state.doubted])
    return (
        pl.concat([rulings, others])
        .group_by("item", "class_id")
        .agg(pl.col("annotator", "worker", "expert").last(), votes=pl.len())
        .with_columns(voters=votes.sum().over("item"))
        .sort("item", "votes", "class_id")
        .unique("item", keep="last", maintain_order=True)
        .with_columns(
            decided=2 * votes > voters,
            believed=expert | ((votes == voters) & ((votes > 1) | ~doubted)),
        )
        .drop("expert")
    )
