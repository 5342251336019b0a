"""Builds the benchmark tasks from the publishers' own files: `python -m benchmarks.tasks`."""
