"""Background jobs: rows in the store, announced through Celery queues."""
