"""Where tensors live: on the GPU if it really computes, and otherwise on the CPU."""

import logging
import os
import warnings
from dataclasses import dataclass
from functools import cache

import torch

from askless.errors import InvalidInputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    device: torch.device
    passed_over: str | None = None  # why the machine's GPU is not used

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{self.device} ({torch.cuda.get_device_name(self.device)})"
        return f"the CPU, since {self.passed_over}" if self.passed_over else "the CPU"


@cache
def device() -> torch.device:
    # Not through the services' settings, which a program with only a model has no use for.
    choice = choose_device(os.environ.get("ASKLESS_DEVICE") or "auto")
    log.log(logging.WARNING if choice.passed_over else logging.INFO, "Computing on %s", choice)
    return choice.device


def choose_device(setting: str) -> Choice:
    cpu = torch.device("cpu")
    if setting == "cpu" or (setting == "auto" and not torch.cuda.device_count()):
        return Choice(cpu)
    gpu = "cuda" if setting == "auto" else setting
    if (failure := failure_on(gpu)) is None:
        return Choice(torch.device(gpu))
    trouble = (
        f"torch {torch.__version__} cannot compute on {gpu} ({failure}). It needs a CUDA build "
        "that suits the card and its driver, and a C compiler; ASKLESS_DEVICE=cpu leaves it out"
    )
    if setting != "auto":
        raise InvalidInputError(f"ASKLESS_DEVICE is {setting}, but {trouble}.")
    return Choice(cpu, trouble)


def failure_on(candidate: str) -> str | None:
    """torch calls a card available even if its build has no code for it, so try each kind."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 4, 1, device=candidate)
            outer = torch.bmm(ones, ones.mT)[0]  # Triton compiles this one as it is first used.
            matrix = outer + torch.eye(4, device=candidate)
            root = torch.linalg.cholesky(matrix)
            is_right = torch.allclose((root @ root.T).cpu(), 1 + torch.eye(4), atol=0.01)
    except Exception as error:  # The driver, torch and Triton each have their own.
        return (str(error).strip().splitlines() or [type(error).__name__])[0]
    return None if is_right else "its results are wrong"
