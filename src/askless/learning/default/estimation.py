"""Maximum a posteriori estimates under independent normal priors."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from askless.learning.default.constants import Normal
from askless.learning.default.tensors import array, floats

Parameters = dict[str, Tensor]


def most_probable(
    loss: Callable[[Parameters], Tensor],
    priors: Mapping[str, Normal],
    sizes: Mapping[str, int] | None = None,
    steps: int = 40,
) -> Parameters:
    """`loss` is the negative log likelihood. A parameter is a scalar unless it has a size."""
    from scipy.optimize import minimize  # A prediction need not wait for this import.

    shapes = {name: (sizes[name],) if sizes and name in sizes else () for name in priors}
    counts = [int(np.prod(shape)) for shape in shapes.values()]
    mean, deviation = floats(np.repeat(list(priors.values()), counts, axis=0)).T

    def parameters(standardised: Tensor) -> Parameters:
        parts = (mean + deviation * standardised).split(counts)
        return {name: part.view(shapes[name]) for name, part in zip(priors, parts, strict=True)}

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        standardised = floats(point).requires_grad_()
        with torch.enable_grad():
            total = loss(parameters(standardised)) + standardised.square().sum() / 2
        return total.item(), array(torch.autograd.grad(total, standardised)[0].double())

    # torch.optim would take seconds to import. The bounds keep a trial step's kernel invertible.
    found = minimize(
        objective,
        np.zeros(len(mean)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-4, 4)] * len(mean),
        options={"maxiter": steps, "ftol": 1e-4},
    )
    return parameters(floats(found.x))
