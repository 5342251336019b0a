"""Campaigns run in one process, with simulated annotators."""
