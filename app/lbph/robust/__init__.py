"""The `robust` profile: multi-scale LBP histograms of an aligned face, under a learned distance."""
