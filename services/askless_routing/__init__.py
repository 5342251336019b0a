"""Routing: proposes a lookup or a person for each ranked item, and decides to stop."""
