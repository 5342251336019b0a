"""The benchmarks run with the libraries set up as the `askless` command has them."""

from askless.tuning import tune_libraries

tune_libraries()
