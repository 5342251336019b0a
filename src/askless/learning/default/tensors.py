"""Between frames on the host and tensors on the device."""

import numpy as np
import polars as pl
import torch
from torch import Tensor

from askless.learning.device import device


def tensor(values: pl.Series | pl.DataFrame | np.ndarray, dtype: torch.dtype) -> Tensor:
    array = values if isinstance(values, np.ndarray) else values.to_numpy()
    return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=device())


def floats(values: pl.Series | pl.DataFrame | np.ndarray) -> Tensor:
    return tensor(values, torch.float32)


def indices(values: pl.Series | pl.DataFrame | np.ndarray) -> Tensor:
    return tensor(values, torch.int64)


def array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """A label of -1 gives a row of zeros."""
    return (labels[..., None] == torch.arange(classes, device=labels.device)).float()


def impurity(beliefs: Tensor) -> Tensor:
    """The variance of the one-hot truth: the Brier loss that a belief expects."""
    return (1 - beliefs.square().sum(-1)).clamp(min=0)
