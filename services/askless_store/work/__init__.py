"""Jobs: what is due, how it is sent, and what its output changes."""
