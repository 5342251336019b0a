"""Annotators, their tasks, leases and answers."""
