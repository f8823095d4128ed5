"""The `classic` profile: textbook LBPH, numerically equal to OpenCV's."""
