"""Exact search among LBP histograms. `distances` measures, and `sketch` rules most samples out first."""
