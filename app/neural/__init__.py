"""The neural profile: OpenCV's SFace network in place of LBP histograms."""
