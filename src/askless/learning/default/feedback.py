"""What customers' and clerks' own corrections are worth.

They come only where a label was disputed, so they teach neither the regression nor the trust in
other sources. Instead, the label that most accounts give a group is right with probability q:

    logit q = intercept + lead * log(accounts for it, less those for the next label)
              + rows * log(the group's rows) + answers * log(1 + the earlier answers against it)

The coefficients are fitted on the groups that a person answered afterwards.
"""

from dataclasses import dataclass

import polars as pl
from scipy.special import betaincinv
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from askless.learning.default import constants
from askless.learning.default.estimation import Parameters, most_probable
from askless.learning.default.evidence import position_of
from askless.learning.default.tensors import array, floats
from askless.learning.method import Pool
from askless.learning.people.standing import WORKERS
from askless.learning.snapshot import Snapshot

_SUREST = 0.99


@dataclass(frozen=True)
class Feedback:
    items: pl.DataFrame  # `item`, `class_id` and `confidence`, where a row's own feedback stands
    standing: pl.DataFrame  # one line of `WORKERS` for all accounts; none without feedback


def weigh_feedback(
    pool: Pool, snapshot: Snapshot, answers: pl.DataFrame
) -> tuple[Feedback, pl.DataFrame]:
    """`answers` have `item`, `group` and `vote`. Also gives each group's `claim` and `claim_q`."""
    given = snapshot.feedback.with_columns(claim=position_of(pl.col("class_id"), snapshot.classes))
    given = given.drop_nulls("claim").join(pool.index.named(given["item"]), on="item")
    given = given.sort("sequence").unique("item", keep="last", maintain_order=True)
    answers = answers.filter(pl.col("group").is_in(given["group"].implode()))
    answers = answers.join(snapshot.answers.group_by("item").agg(pl.max("sequence")), on="item")

    # The first answer after a line of feedback is the test of it. One that fails no longer counts.
    verdicts = answers.select("group", "vote", tested_at="sequence").sort("tested_at")
    given = given.join_asof(
        verdicts,
        left_on="sequence",
        right_on="tested_at",
        by="group",
        strategy="forward",
        check_sortedness=False,
    )
    tested = _claims(given.drop_nulls("vote"), ["group", "tested_at"], pool, answers)
    right = floats(tested["claim"] == tested["vote"])

    def loss(parameters: Parameters) -> Tensor:
        log_odds = _log_odds(parameters, tested)
        return binary_cross_entropy_with_logits(log_odds, right, reduction="sum")

    fitted = most_probable(loss, constants.FEEDBACK_PRIOR)
    standing = _standing(given, float(right.sum()), len(right))
    last = verdicts.unique("group", keep="last").select("group", last="vote")
    given = given.join(last, on="group", how="left", maintain_order="left")
    given = given.filter(pl.col("vote").is_null() | (pl.col("claim") == pl.col("last")))
    claims = _claims(given, ["group"], pool, answers)
    q = _log_odds(fitted, claims).sigmoid().clamp(max=_SUREST)
    # One account says nothing about the rows of others.
    claims = claims.with_columns(claim_q=array(q)).filter(pl.col("lead") > 1)
    claims = claims.select("group", "claim", "claim_q")
    confidence = pl.col("claim_q").cast(pl.Float64).fill_null(0).clip(standing["accuracy"].sum())
    items = given.join(claims, on=["group", "claim"], how="left")
    items = items.select("item", "class_id", confidence=confidence).sort("item")
    return Feedback(items.filter(pl.col("confidence") > 0.5), standing), claims


def _claims(given: pl.DataFrame, by: list[str], pool: Pool, answers: pl.DataFrame) -> pl.DataFrame:
    """The leading `claim` of each case, with what speaks for it. An account counts once."""
    accounts = given.unique([*by, "worker"], keep="last", maintain_order=True)
    counts = accounts.group_by(*by, "claim").agg(pl.len(), pl.max("sequence"), pl.first("vote"))
    count = pl.col("len").cast(pl.Int64)
    claims = (
        counts.sort("len", "sequence", descending=True)
        .group_by(by, maintain_order=True)
        .agg(
            pl.first("claim", "sequence", "vote"),
            lead=count.first() - count.shift(-1, fill_value=0).first(),
        )
        .join(pool.index.groups.select("group", "rows"), on="group", maintain_order="left")
    )
    pairs = claims.join(answers, on="group").filter(
        pl.col("sequence_right") < pl.col("sequence"), pl.col("vote_right") != pl.col("claim")
    )
    claims = claims.join(pairs.group_by(by).len("answers"), by, "left", maintain_order="left")
    return claims.with_columns(pl.col("answers").fill_null(0))


def _log_odds(parameters: Parameters, claims: pl.DataFrame) -> Tensor:
    facts = claims.select(pl.col("lead").clip(1), "rows", pl.col("answers") + 1)
    terms = (parameters[cells.name] * floats(cells).log() for cells in facts)
    return sum(terms, parameters["intercept"])


def _standing(given: pl.DataFrame, right: float, tested: int) -> pl.DataFrame:
    """How often feedback proved right, from a start of three in five."""
    hits, misses = right + 3, tested - right + 2
    low, high = betaincinv(hits, misses, [0.025, 0.975])
    line = {"answers": len(given), "accuracy": hits / (hits + misses), "low": low, "high": high}
    return pl.DataFrame([line | {"annotator": one} for one in given["annotator"][:1]], WORKERS)
