"""The two profiles that describe a face by Local Binary Pattern Histograms."""
