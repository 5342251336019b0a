"""What may be shown to people outside the bank."""
