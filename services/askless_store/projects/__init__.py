"""Projects: their settings, classes and status."""
