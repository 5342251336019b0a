"""The kernel of two rows, k_text + sum_f w_f k_f, and the parameters that best predict left-out
answers (Rasmussen and Williams, section 5.4.2).
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import pad

from askless.learning.default import constants
from askless.learning.default.calibration import Calibrator, log_loss, traits_of
from askless.learning.default.estimation import Parameters, most_probable
from askless.learning.default.fields import OWN_FIELDS, Terms, terms_of, weighted_terms
from askless.learning.default.kernel import (
    Features,
    Mix,
    closeness,
    dense_vectors,
    shared_terms,
    text_kernel,
    views_of,
)
from askless.learning.default.posterior import LeaveOneOut
from askless.learning.default.space import Reader
from askless.learning.default.views import WIDTH

_LEAST_LEAD = 0.15  # below it the view is dropped, which halves the work of labelling


@dataclass(frozen=True)
class Points:
    """Rows as the kernel reads them."""

    text: Features
    fields: Terms


@dataclass(frozen=True)
class Kernel:
    mix: Mix
    weights: dict[str, float]  # by field
    noise: float  # the variance of an answer

    def points(self, features: pl.DataFrame, rows: pl.DataFrame, reader: Reader) -> Points:
        """`features` has a line for each row, and may go on with the classes' descriptions."""
        return Points(Features.of(features, self.mix), weighted_terms(rows, self.weights, reader))

    def between(self, left: Points, right: Points, *, lower: bool = False) -> Tensor:
        values = text_kernel(left.text, right.text, self.mix, lower=lower)
        by_fields = cosines(left.fields, right.fields, lower=lower)
        values[: left.fields.rows, : right.fields.rows] += by_fields
        return values


def cosines(left: Terms, right: Terms, *, lower: bool = False) -> Tensor:
    keys = np.unique(right.key)
    return shared_terms(*(Features.sparse(side.over(keys)) for side in (left, right)), lower=lower)


def fit_kernel(
    features: pl.DataFrame,
    answers: pl.DataFrame,
    targets: Tensor,
    votes: Tensor,
    columns: list[str],
    reader: Reader,
) -> Kernel:
    """`features`, `targets` and `votes` have a line for each answer, and then for each class."""
    count, classes, fields = len(answers), targets.shape[1], [*OWN_FIELDS, *columns]
    kinds = (Features.of(features, Mix(ngrams=share, words=1 - share)) for share in (1, 0))
    by_terms = torch.stack([shared_terms(kind, kind) for kind in kinds], 2)
    terms = (terms_of(answers, name, reader) for name in fields)
    by_fields = torch.stack([cosines(each, each) for each in terms]).flatten(1)
    views, sign = views_of(features)
    has_lead, traits = bool(views[:, -WIDTH:].any()), traits_of(answers)

    def text_shares(fitted: Parameters) -> Tensor:
        return pad(torch.stack([fitted["log_ngrams"], fitted["log_words"]]), (0, 1)).softmax(0)

    def view_shares(fitted: Parameters) -> tuple[Tensor, Tensor]:
        return fitted["log_smoothing"].exp(), fitted["logit_lead"].sigmoid() * has_lead

    def weights(fitted: Parameters) -> Tensor:
        return torch.cat([fitted["log_wording"][None], fitted["log_weights"]]).exp()

    def loss(fitted: Parameters) -> Tensor:
        shares, calibrator = text_shares(fitted), Calibrator.of(fitted)
        dense = dense_vectors(views, sign, *view_shares(fitted))
        gram = shares[2] * closeness(dense, dense) + by_terms @ shares[:2]
        gram += pad((weights(fitted) @ by_fields).view(count, count), (0, classes) * 2)
        gram.diagonal().add_(fitted["log_noise"].exp())
        mean = calibrator.vote_weight * votes
        scores = LeaveOneOut.apply(gram, targets - mean)
        return log_loss(
            calibrator.probabilities(scores[:count], votes[:count], traits), targets[:count]
        )

    priors = constants.TEXT_PRIOR | constants.EXCEPTION_PRIOR | constants.CALIBRATOR_PRIOR
    priors["log_weights"] = constants.LOG_FIELD_WEIGHT
    fitted = most_probable(loss, priors, {"log_weights": len(fields) - 1}, steps=3 + len(fields))
    ngrams, words, _ = text_shares(fitted).tolist()
    smoothing, lead = map(float, view_shares(fitted))
    return Kernel(
        Mix(ngrams, words, smoothing, lead * (lead >= _LEAST_LEAD)),
        dict(zip(fields, weights(fitted).tolist(), strict=True)),
        float(fitted["log_noise"].exp()),
    )
