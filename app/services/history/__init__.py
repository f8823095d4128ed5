"""A collection's history: recording events, reading them, and erasing them when their time is up."""
