"""The bank's rule systems: how they are described, called and understood."""
