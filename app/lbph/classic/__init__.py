"""The `classic` profile: `lbph/textbook.py` made fast, and numerically equal to OpenCV's LBPH."""
