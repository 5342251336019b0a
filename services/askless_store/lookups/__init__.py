"""Rule systems, and what they are asked."""
