"""Why a row has its label. An explanation holds counts and shares, and no text of any row."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from askless.api.predictions import Explanation, FieldShare, Vote
from askless.domain.classes import ClassNames
from askless.learning.consulting import NOT_NEEDED, Rules
from askless.learning.labels import current_ids
from askless.learning.method import Model
from askless.learning.snapshot import RuleSystem


def explain(
    model: Model,
    names: ClassNames,
    asked: Sequence[Rules],
    others: Sequence[RuleSystem],
    evidence: pl.DataFrame,
    class_ids: pl.Series,
) -> Iterator[Explanation]:
    """`others` are not asked, but the model may remember what they said about a merchant."""
    fitted = current_ids((info.id for info in model.classes), names)
    grounds = model.grounds(evidence, np.equal.outer(class_ids.fill_null(-1).to_numpy(), fitted))
    known = model.familiarity(evidence["group"])["known"]
    remembered = {system.column: system.name for system in others} | {"feedback": "feedback"}
    uncounted = [None] * len(evidence)
    backing, against = (
        uncounted if counts is None else counts.tolist()
        for counts in (grounds.answers_for, grounds.answers_against)
    )
    for place, row in enumerate(evidence.iter_rows(named=True)):
        shares = {name: round(float(own[place]), 4) for name, own in grounds.shares.items()}
        votes = [_vote(rules, row, shares.get(rules.system.column, 0), names) for rules in asked]
        votes += [
            Vote(name=name, label=None, state="remembered", share=share)
            for key, name in remembered.items()
            if (share := shares.get(key))
        ]
        fields = [
            FieldShare(name=name.split(":", 1)[-1], share=share)
            for name in ("text", "amount", *model.fields)
            if (share := shares.get(name))
        ]
        yield Explanation(
            votes=votes,
            fields=sorted(fields, key=lambda one: -one.share),
            known_merchant=known[place],
            answers_for=backing[place],
            answers_against=against[place],
        )


def _vote(rules: Rules, row: dict[str, Any], share: float, names: ClassNames) -> Vote:
    label = names.by_id.get(row.get(rules.system.column) or -1)
    state: Any = row[rules.silence] or ("answered" if label else "abstained")
    if state in (NOT_NEEDED, "abstained") and share:
        state = "remembered"
    return Vote(name=rules.system.name, label=label, state=state, share=share)
