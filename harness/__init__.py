"""Real parts for tests and benchmarks to run against: askless itself, servers and a browser."""
