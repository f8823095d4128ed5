"""The service's own export format, out and in."""
