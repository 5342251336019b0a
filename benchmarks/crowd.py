"""Real workers' votes: accuracy with all of them, and with half of them chosen by value.

Only recorded votes can be bought, so each round takes the most valuable of those that are left,
one for each item. As one vendor's workers, whoever votes next on an item is a seeded draw; as
annotators of their own, the worker is chosen too.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from askless.domain.classes import ClassInfo
from askless.domain.money import UNIT
from askless.domain.project_settings import LearningOptions
from askless.learning import people
from askless.learning.hashing import hash_items
from askless.learning.snapshot import ANSWERS, Annotator, Snapshot

FIRST_VOTES = 2  # for each item; with no classifier, one vote says nothing about its worker
ROUNDS = 12


def load(path: Path, seed: int, one_vendor: bool) -> tuple[Snapshot, pl.DataFrame]:
    """A snapshot with all votes, shuffled, and each item's true class."""
    votes = pl.read_csv(path)
    votes = votes.sort(pl.Series(hash_items(np.arange(len(votes)), seed, "votes")))
    answers = votes.with_columns(
        sequence=pl.int_range(pl.len()),
        annotator=pl.lit(0) if one_vendor else pl.col("worker").rank("dense"),
        kind=pl.lit("class"),
        class_id="answer",
        purpose=pl.lit("learn"),
        price=UNIT,
    ).select(ANSWERS.names())
    snapshot = Snapshot(
        LearningOptions(seed=seed),
        tuple(ClassInfo(id_, str(id_)) for id_ in votes["answer"].unique().sort()),
        tuple(Annotator(id_, str(id_), UNIT, external=True) for id_ in set(answers["annotator"])),
        rule_systems=(),
        budget=len(votes) * UNIT,
        answers=answers.cast(ANSWERS),
    )
    return snapshot, votes.select("item", "label").unique()


def accuracy(snapshot: Snapshot, truth: pl.DataFrame) -> float:
    labels = people.weigh_answers(snapshot).labels.join(truth, on="item")
    return (labels["class_id"] == labels["label"]).sum() / len(truth)


def choose_half(everything: Snapshot) -> Snapshot:
    votes = everything.answers
    bought = votes.filter(pl.int_range(pl.len()).over("item") < FIRST_VOTES)
    for rounds_left in range(ROUNDS, 0, -1):
        crowd = people.weigh_answers(replace(everything, answers=bought))
        left = (
            votes.join(bought, on="sequence", how="anti")
            .join(crowd.workers.drop_nulls("blocked"), on=["annotator", "worker"], how="anti")
            .join(crowd.labels.select("item", "belief", "doubt"), on="item")
        )
        gains = pl.concat(
            own.with_columns(
                gain=own["doubt"] * people.share_of(own["belief"].to_numpy(), crowd.matrices[id_])
            )
            for (id_,), own in left.group_by("annotator")
        )
        best = gains.sort(-pl.col("gain"), "sequence").unique(
            "item", keep="first", maintain_order=True
        )
        count = (len(votes) // 2 - len(bought)) // rounds_left
        bought = pl.concat([bought, best.head(count).select(bought.columns)])
    return replace(everything, answers=bought)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, default=15)
    arguments = parser.parse_args()
    for name in ("dog", "face"):
        for one_vendor in (False, True):
            path = arguments.data / "crowd" / f"{name}.csv"
            runs = [load(path, seed, one_vendor) for seed in range(arguments.seeds)]
            chosen = [accuracy(choose_half(snapshot), truth) for snapshot, truth in runs]
            drawn = [
                accuracy(replace(snapshot, answers=snapshot.answers.gather_every(2)), truth)
                for snapshot, truth in runs
            ]
            print(
                f"{name}, {'one vendor' if one_vendor else 'an annotator each'}: "
                f"all votes {accuracy(*runs[0]):.4f}, half by value {np.mean(chosen):.4f} "
                f"({min(chosen):.3f} to {max(chosen):.3f}), half at random {np.mean(drawn):.4f}"
            )


if __name__ == "__main__":
    main()
