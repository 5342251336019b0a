"""What every process needs: settings, logs, storage, calls, jobs, and a way to run them all."""
