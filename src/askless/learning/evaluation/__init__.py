"""Scoring model versions on a labelled file or on the audit."""
