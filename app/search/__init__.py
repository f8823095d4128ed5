"""Exact nearest-neighbour indexes. They know integer keys and vectors, and nothing of faces."""
