"""The gallery in memory, its automatic thresholds, and the one decision on what a distance means."""
