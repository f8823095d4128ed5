"""What surrounds every request: worker processes, the queue, logs and metrics."""
