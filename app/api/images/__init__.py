"""Reading the images and options of a request."""
