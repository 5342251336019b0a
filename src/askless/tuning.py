"""Settings that the numerical libraries read from the environment when they are imported."""

import os

_SETTINGS = {
    # torch does the algebra. NumPy's idle threads would spin beside it, and double a round's time.
    "OPENBLAS_NUM_THREADS": "1",
    # A waiting thread of torch's soon leaves its core to polars, or to a request.
    "GOMP_SPINCOUNT": "3000",
    # Each large tensor is fresh memory, which comes much quicker in huge pages.
    "THP_MEM_ALLOC_ENABLE": "1",
}


def tune_libraries() -> None:
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
