"""Scoring: applies a model. It ranks the pool, labels it and predicts."""
