"""Galleries in and out: exports, folders of photos and OpenCV's model files."""
