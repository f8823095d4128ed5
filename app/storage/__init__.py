"""Tables, queries and the change feed: the only SQL."""
