"""The store: the only service with a database. It enforces what the others propose."""
