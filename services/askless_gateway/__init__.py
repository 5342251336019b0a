"""The gateway: authentication, the HTTP API, the web pages, and what a vendor may see."""
