"""lbph-service: face identification on Local Binary Pattern Histograms."""

__version__ = "0.3.1"
