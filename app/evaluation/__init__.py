"""This package measures a profile's accuracy on labelled photos, through the service's own pipeline."""
