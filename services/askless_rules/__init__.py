"""The rules service: the only one that calls the bank's rule systems."""
