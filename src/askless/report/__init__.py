"""The dashboard's content, and the same as one file."""
