"""Settings of the interpreter, and those that the numerical libraries read at their import."""

import gc
import os

LIBRARY_SETTINGS = {
    # torch does the algebra. NumPy's idle threads would spin beside it, and double a round's time.
    "OPENBLAS_NUM_THREADS": "1",
    # A waiting thread of torch's soon leaves its core to polars, or to a request.
    "GOMP_SPINCOUNT": "30000",
    # Each large tensor is fresh memory, which comes much quicker in huge pages.
    "THP_MEM_ALLOC_ENABLE": "1",
    # For a child process, as glibc reads them at its start. What one thread frees, the next can
    # use, and a block's scratch memory is not asked of the system again for every block.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}


def tune_libraries() -> None:
    gc.set_threshold(20_000)  # At the usual 700, collecting takes a quarter of every import.
    for name, value in LIBRARY_SETTINGS.items():
        os.environ.setdefault(name, value)
