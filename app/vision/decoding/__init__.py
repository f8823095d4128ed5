"""From uploaded bytes to upright grey pixels, at a bounded cost."""
