"""Measured accuracy: random rows, answered blind by the most trusted annotator."""
