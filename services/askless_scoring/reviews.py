"""Choosing the items that an admin sends to review."""

from dataclasses import replace
from itertools import chain

import polars as pl

from askless.api.search import MAX_REVIEWS, ReviewRequest
from askless.errors import InvalidInputError
from askless.learning import cycle
from askless.learning.snapshot import IS_CORRECTION
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb
from askless_scoring.filtering import Matches
from askless_scoring.labelling import Labelling


def select_for_review(work: Work) -> pb.JobOutput:
    """The least sure come first, in case the money does not last for all."""
    request = ReviewRequest.model_validate_json(work.params.body)
    stored = work.store.GetSnapshot(pb.SnapshotRequest(project=work.job.project))
    view = Labelling.of(work.storage, stored, work.params.model)
    # The audit's rows must be chosen as any others are, or it would miss what the review mends.
    view = replace(view, snapshot=cycle.without_audit(view.snapshot))
    # No review could change an expert's correction.
    corrected = view.snapshot.answers.filter(IS_CORRECTION)["item"].implode()
    matches = Matches(work.storage, stored.manifest, view, request)
    items = pl.Series("item", dtype=pl.Int64)
    for run in chain([matches.by_id], matches.by_text()):
        if len(items.append(run.filter(~run.is_in(corrected)))) > MAX_REVIEWS:
            raise InvalidInputError(
                f"More than {MAX_REVIEWS:,} items match, which is the limit of a review. Choose a "
                "lower confidence, one class or one import."
            )
    if items.is_empty():
        return pb.JobOutput()
    labels = view.labels(items).with_columns(items.sort())
    return pb.JobOutput(items=labels.sort("confidence", "item")["item"])
