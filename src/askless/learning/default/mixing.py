"""The kernel's settings are those that best predict each answer from all the others."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import polars as pl
import torch
from torch import Tensor

from askless.learning.default.kernel import Features, Mix, closeness, dense_vectors, shared_terms
from askless.learning.default.posterior import Posterior
from askless.learning.default.views import WIDTH

MOST_GROUPS = 640
# A setting moves along its ladder while each step gains this much log likelihood.
LEAST_GAIN = 5.0
LADDERS = {
    "lead": (0.0, 0.15, 0.4, 0.7),
    "smoothing": (0.0, 0.6, 1.5),
    "ngrams": (0.05, 0.2, 0.4, 0.6, 0.8),
    "words": (0.03, 0.1, 0.3),
    "noise": (0.15, 0.4, 1.0),
}


def choose_mix(basis: pl.DataFrame, targets: Tensor) -> Mix:
    """`basis` starts with the classes' own features, and `targets` has a line for each."""
    classes = targets.shape[1]
    best = Mix()
    if basis.height == classes:
        return best
    # Group ids are hashes, so the lowest are a fair sample that changes little between rounds.
    kept = basis["group"].arg_sort(nulls_last=False).head(classes + MOST_GROUPS).sort()
    misfit = _misfit_of(basis[kept], targets[kept.to_list()])
    has_lead = basis["views"].head(classes).to_numpy()[:, -WIDTH:].any()
    for name, ladder in LADDERS.items():
        if name == "lead" and not has_lead:
            continue
        start = ladder.index(getattr(best, name))
        for steps in (ladder[start + 1 :], ladder[:start][::-1]):
            before = best
            for step in steps:
                tried = replace(best, **{name: step})
                if tried.dense <= 0 or misfit(tried) > misfit(best) - LEAST_GAIN:
                    break
                best = tried
            if best != before:
                break
    return best


def _misfit_of(basis: pl.DataFrame, targets: Tensor) -> Callable[[Mix], float]:
    classes = targets.shape[1]
    kinds = (Features.of(basis, Mix(ngrams=share, words=1 - share)) for share in (1, 0))
    ngrams, words = (shared_terms(kind, kind, lower=True) for kind in kinds)
    sharpness = 2 * 1.3 ** torch.arange(12, device=targets.device)

    @cache
    def close(smoothing: float, lead: float) -> Tensor:
        vectors = dense_vectors(basis, Mix(smoothing=smoothing, lead=lead))
        return closeness(vectors, vectors)

    @cache
    def misfit(mix: Mix) -> float:
        gram = mix.dense * close(mix.smoothing, mix.lead)
        gram.add_(ngrams, alpha=mix.ngrams).add_(words, alpha=mix.words)
        scores = Posterior(gram, gram.new_tensor(mix.noise)).regress(targets).left_out[classes:]
        logs = (sharpness[:, None, None] * scores).log_softmax(2)
        return float(-(logs * targets[classes:]).sum((1, 2)).max())

    return misfit
