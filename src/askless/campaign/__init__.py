"""A campaign in one process, with no services: `askless.Campaign`, and the core of `simulate`."""
