"""Rounds: the files that they need, when one is due, and what it buys."""
