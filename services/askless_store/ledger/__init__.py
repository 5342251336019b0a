"""The budget, and the charges against it."""
