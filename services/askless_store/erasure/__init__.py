"""Erasure, the one exception to "only appended". The ledger keeps its sums."""
