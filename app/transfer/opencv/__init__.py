"""OpenCV's LBPH model files, out and in."""
