"""Who a request comes from, and what they may call."""
