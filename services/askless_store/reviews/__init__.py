"""Items that an admin has sent to review."""
