"""Jobs: what is due, how it is sent, and how it ends."""
