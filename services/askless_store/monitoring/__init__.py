"""Sums over predictions and new imports, and the episodes in which their quality drops."""
