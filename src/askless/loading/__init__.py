"""Reading what a project has stored, for the services that work from it."""
