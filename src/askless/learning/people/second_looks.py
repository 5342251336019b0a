"""A lone annotator has nobody to check them, so they look again at their least likely answers."""

import numpy as np
import polars as pl

from askless.learning.people.assignment import OFFERS
from askless.learning.snapshot import IS_ANSWER, Snapshot

LOOKS_IN_A_HUNDRED = 2
LOOKS_FOR_A_SLIP = 3

_IS_LOOK = pl.col("purpose") == "review"


def second_looks(chances: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """`OFFERS`. `chances` has how `likely` each answered `item`'s class is without that answer.

    Someone who never slips loses a fiftieth of the budget. Each slip that is found earns more.
    """
    present = [annotator for annotator in snapshot.annotators if annotator.available]
    if len(present) != 1 or (alone := present[0]).expert or alone.external:
        return OFFERS.to_frame()
    answers, waiting = snapshot.answers, snapshot.open_tasks
    items = answers.group_by("item").agg(
        once=pl.len() == 1,
        looked=_IS_LOOK.any(),
        changed=pl.col("class_id").filter(IS_ANSWER).n_unique() > 1,
        asked=((pl.col("purpose") == "learn") & (pl.col("annotator") == alone.id)).any(),
    )
    looked = items.filter("asked", "looked")
    earned = len(items.filter("asked")) // 100 * LOOKS_IN_A_HUNDRED
    earned += LOOKS_FOR_A_SLIP * len(looked.filter("changed"))
    due = earned - len(looked) - len(waiting.filter(_IS_LOOK))
    odd = chances.filter(pl.col("likely") < 1 / len(snapshot.classes))
    odd = odd.join(items.filter("once", "asked"), on="item").join(waiting, on="item", how="anti")
    offers = odd.sort("likely", "item").head(max(due, 0))
    offers = offers.select("item").with_columns(
        annotator=alone.id, price=alone.price, purpose=pl.lit("review"), share=1.0, gain=np.inf
    )
    return offers.cast(OFFERS)
