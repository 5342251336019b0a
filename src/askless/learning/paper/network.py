"""The paper's network: mean of word embeddings, one ReLU layer with dropout, focal loss."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from askless.learning.device import device
from askless.learning.paper.words import word_ids

HIDDEN_UNITS = 128
DROPOUT = 0.2
FOCAL_GAMMA = 2
LEARNING_RATE = 0.005
BATCH_ROWS = 256
EPOCHS = 14
MIN_STEPS = 100
PREDICTION_ROWS = 16_384

Weights = dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Network:
    vocabulary: pl.Series
    weights: Weights

    def probabilities(self, lines: pl.Series) -> NDArray[np.float32]:
        """Lines x outcomes, for lines from `words_of`."""
        bags = word_ids(lines, self.vocabulary)
        batches = _batches(bags, PREDICTION_ROWS, self.weights["embedding"].device)
        with torch.inference_mode():
            parts = [_logits(self.weights, *batch).softmax(dim=1).cpu() for batch in batches]
        return torch.cat(parts).numpy()


def train(
    lines: pl.Series,
    targets: NDArray[np.int64],
    outcomes: int,
    vocabulary: pl.Series,
    embedding: NDArray[np.float32],
    seed: int,
) -> Network:
    """Train from the initial weights, which depend on the embedding and the seed alone."""
    where = device()
    # Generators of our own, because other threads may draw from torch's global one.
    chance = np.random.default_rng(seed)
    weights = {
        name: torch.tensor(values, dtype=torch.float32, device=where, requires_grad=True)
        for name, values in _initial_weights(embedding, outcomes, chance).items()
    }
    optimiser = torch.optim.Adam(weights.values(), lr=LEARNING_RATE, fused=True)
    bags = word_ids(lines, vocabulary)
    steps_per_epoch = math.ceil(len(bags) / BATCH_ROWS)
    for _ in range(max(EPOCHS, math.ceil(MIN_STEPS / steps_per_epoch))):
        order = chance.permutation(len(bags))
        wanted = torch.from_numpy(targets[order]).to(where).split(BATCH_ROWS)
        batches = _batches(bags.gather(order), BATCH_ROWS, where)
        for batch, target in zip(batches, wanted, strict=True):
            draws = chance.random((len(target), HIDDEN_UNITS), dtype=np.float32)
            dropout = torch.from_numpy(draws).to(where).ge_(DROPOUT).div_(1 - DROPOUT)
            optimiser.zero_grad()
            focal_loss(_logits(weights, *batch, dropout), target).backward()
            optimiser.step()
    return Network(vocabulary, {name: values.detach() for name, values in weights.items()})


def focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean of -(1 - p)^gamma log p, where p is the probability given to the target."""
    log_loss = functional.cross_entropy(logits, targets, reduction="none")
    return ((1 - torch.exp(-log_loss)) ** FOCAL_GAMMA * log_loss).mean()


def _initial_weights(
    embedding: NDArray[np.float32], outcomes: int, chance: np.random.Generator
) -> dict[str, NDArray[np.floating]]:
    def uniform(inputs: int, *shape: int) -> NDArray[np.float64]:
        return chance.uniform(-1, 1, shape) / math.sqrt(inputs)

    dimensions = embedding.shape[1]
    outputs = 1 if outcomes == 2 else outcomes
    return {
        "embedding": embedding,
        "hidden": uniform(dimensions, dimensions, HIDDEN_UNITS),
        "hidden_bias": uniform(dimensions, HIDDEN_UNITS),
        "output": uniform(HIDDEN_UNITS, HIDDEN_UNITS, outputs),
        "output_bias": uniform(HIDDEN_UNITS, outputs),
    }


def _logits(
    weights: Weights, ids: Tensor, offsets: Tensor, dropout: Tensor | None = None
) -> Tensor:
    pooled = functional.embedding_bag(ids, weights["embedding"], offsets, mode="mean")
    hidden = torch.addmm(weights["hidden_bias"], pooled, weights["hidden"]).relu_()
    if dropout is not None:
        hidden = hidden * dropout
    logits = torch.addmm(weights["output_bias"], hidden, weights["output"])
    # The softmax of (0, x) is the sigmoid of x, so one output shares the loss of many.
    return functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits


def _batches(bags: pl.Series, rows: int, where: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
    """Word ids end to end, and where each row's begin. There is always at least one batch."""
    ids = torch.tensor(bags.explode().drop_nulls().to_numpy(), device=where)
    starts = np.concatenate([[0], bags.list.len().cast(pl.Int64).to_numpy().cumsum()])
    for first in range(0, max(1, len(bags)), rows):
        edges = starts[first : first + rows + 1]
        yield ids[edges[0] : edges[-1]], torch.from_numpy(edges[:-1] - edges[0]).to(where)
