"""gRPC between the services: deadlines, credentials, request ids and errors."""
