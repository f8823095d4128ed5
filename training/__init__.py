"""Makes the shipped weights from a folder of labelled photos."""
