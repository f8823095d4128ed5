"""Files of learned weights: their versions, and fetching the optional ones."""
