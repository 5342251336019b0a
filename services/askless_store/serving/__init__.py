"""What live predictions read of a project."""
