"""The store's gRPC methods, a module for each noun."""
