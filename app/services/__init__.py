"""The rules of the product, shared by HTTP and the command line."""
