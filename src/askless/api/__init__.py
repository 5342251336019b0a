"""The HTTP API's types, shared by the gateway and the client."""
