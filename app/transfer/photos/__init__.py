"""Enrolling a folder of photos, by their paths or by a roster."""
