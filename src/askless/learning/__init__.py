"""The labelling cycle as pure functions; it knows nothing of services."""
