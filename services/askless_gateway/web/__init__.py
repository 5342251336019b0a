"""The web pages. Their scripts call the same API as any other client."""

from askless_gateway.web import assets, dashboard, pages, reference, sessions, single_sign_on

ROUTERS = [
    module.router for module in (pages, dashboard, sessions, single_sign_on, reference, assets)
]
