"""A typed client for the HTTP API."""

from askless.client.admin import Client
from askless.client.project import ProjectClient

__all__ = ["Client", "ProjectClient"]
