"""lbph-service: face identification on Local Binary Pattern Histograms."""
