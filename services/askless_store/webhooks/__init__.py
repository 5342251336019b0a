"""Subscriptions to a project's news."""
