"""Dense views of a text, fitted once on the first import's landmark groups.

There are three: its meaning, the meaning of its nearest landmarks (which draws a cluster
together before anyone has labelled it), and its opening words in context.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize, pad

from askless.learning.default.tensors import array, floats, products

WIDTH = 128
VIEWS = 3
_NEAREST = 8
_NEARNESS = 10.0
_BLOCK = 512

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Views:
    centre: Floats  # of the meaning and of the opening
    axes: Floats  # their principal components
    least_length: Floats  # a shorter projection says little, and is not blown up to unit length
    landmarks: NDArray[np.float16]  # their meanings
    surroundings: NDArray[np.float16]  # their meanings, drawn towards their own neighbours

    def of(self, raw: Floats) -> NDArray[np.float16]:
        """From texts x 2 x dimensions to texts x (VIEWS x WIDTH)."""
        meaning, lead = self.project(raw).unbind(1)
        around = _around(meaning, *self._neighbourhood)
        return array(torch.cat([meaning, around, lead], 1).half())

    def project(self, raw: Floats) -> Tensor:
        projected = torch.einsum("nvd,vdw->nvw", floats(raw - self.centre), floats(self.axes))
        return projected / projected.norm(dim=2, keepdim=True).clamp(min=floats(self.least_length))

    @cached_property
    def _neighbourhood(self) -> tuple[Tensor, Tensor]:
        return floats(self.landmarks), floats(self.surroundings)


def fit_views(raw: Floats) -> Views:
    centre = raw.sum(0) / np.float32(len(raw) + 4)  # a few texts say little about the centre
    spread = floats(raw - centre).transpose(0, 1)
    axes = torch.linalg.eigh((spread.mT @ spread).double()).eigenvectors[:, :, -WIDTH:].float()
    axes = pad(axes, (0, WIDTH - axes.shape[2]))
    lengths = (spread @ axes).norm(dim=2).median(dim=1, keepdim=True).values
    none = np.zeros((0, WIDTH), np.float16)
    views = Views(centre, array(axes), array(0.7 * lengths + 1e-6), none, none)
    meaning = views.project(raw)[:, 0]
    surroundings = normalize(meaning + _around(meaning, meaning, meaning))
    return Views(
        centre, views.axes, views.least_length, array(meaning.half()), array(surroundings.half())
    )


def _around(meaning: Tensor, landmarks: Tensor, values: Tensor) -> Tensor:
    """The mean of `values` at the nearest landmarks but the text itself."""
    parts = []
    for block in meaning.split(_BLOCK):
        nearness, nearest = products(block, landmarks).topk(min(_NEAREST + 1, len(landmarks)))
        weights = (_NEARNESS * nearness.masked_fill(nearness > 0.998, -9)).softmax(1)
        parts.append((weights[:, None] @ values[nearest])[:, 0] * block.norm(dim=1, keepdim=True))
    return torch.cat(parts)


def latent_terms(ngrams: csr_array) -> Floats:
    """Latent semantic analysis, which stands in for an encoder: terms x WIDTH."""
    sketch = np.random.default_rng(0).standard_normal((ngrams.shape[0], WIDTH + 16), np.float32)
    for _ in range(3):  # randomised singular value decomposition
        sketch = np.linalg.qr(ngrams @ (ngrams.T @ sketch))[0]
    by_term = ngrams.T @ sketch
    strength, turn = np.linalg.eigh(by_term.T @ by_term)
    # The strongest direction is what all texts have in common.
    vectors = (by_term @ turn / np.sqrt(strength.clip(min=1e-4)))[:, -WIDTH - 1 : -1]
    return np.pad(vectors, ((0, 0), (0, WIDTH - vectors.shape[1])))
