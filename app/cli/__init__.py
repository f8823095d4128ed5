"""The `lbph` command."""
