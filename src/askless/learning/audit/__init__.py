"""Measured accuracy: a uniform sample of rows, answered blind by the most trusted annotator."""
