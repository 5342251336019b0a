"""Imports and uploads: how rows come, go and are read again."""
