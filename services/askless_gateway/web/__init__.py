"""The web pages. Their scripts call the same API as any other client."""

from askless_gateway.web import assets, pages, reference, sessions

ROUTERS = [module.router for module in (pages, sessions, reference, assets)]
