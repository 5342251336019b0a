"""Between frames on the host and tensors on the device, and small operations on those."""

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad

from askless.learning.device import device

_WORTH_PREPARING = 50_000_000  # multiplications
_STRIPE = 8


def tensor(values: pl.Series | pl.DataFrame | np.ndarray, dtype: torch.dtype) -> Tensor:
    array = values if isinstance(values, np.ndarray) else values.to_numpy()
    return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=device())


def floats(values: pl.Series | pl.DataFrame | np.ndarray) -> Tensor:
    return tensor(values, torch.float32)


def indices(values: pl.Series | pl.DataFrame | np.ndarray) -> Tensor:
    return tensor(values, torch.int64)


def array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()


def products(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T`.

    As a convolution it goes to oneDNN, which is twice as quick as MKL on AMD's processors, but
    takes a moment to prepare each new shape.
    """
    if left.is_cuda or left.numel() * len(right) < _WORTH_PREPARING:
        return left @ right.T
    pixels = left.contiguous()[None, None].permute(0, 3, 1, 2)
    return conv2d(pixels, right.contiguous()[:, :, None, None])[0, :, 0].T


def greatest(values: Tensor, count: int) -> Tensor:
    """The places of each line's greatest values, sought only in the stripes that can hold them."""
    if values.shape[1] <= _STRIPE * count:
        return values.topk(min(count, values.shape[1])).indices
    values = pad(values, (0, -values.shape[1] % _STRIPE), value=-torch.inf)
    stripes = values.unflatten(1, (_STRIPE, -1)).amax(1)
    steps = stripes.shape[1] * torch.arange(_STRIPE, device=values.device)
    places = (stripes.topk(count, sorted=False).indices[:, :, None] + steps).flatten(1)
    return places.gather(1, values.gather(1, places).topk(count, sorted=False).indices)


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """A label of -1 gives a row of zeros."""
    return (labels[..., None] == torch.arange(classes, device=labels.device)).float()


def impurity(beliefs: Tensor) -> Tensor:
    """The variance of the one-hot truth: the Brier loss that a belief expects."""
    return (1 - beliefs.square().sum(-1)).clamp(min=0)
