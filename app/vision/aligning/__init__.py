"""Finding a face's landmarks."""
