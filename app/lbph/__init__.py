"""The engine: arrays in and out, with no HTTP and no SQL."""
