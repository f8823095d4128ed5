"""This package makes the shipped weights from folders of labelled photos."""
