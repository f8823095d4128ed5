"""HTTP in and out. The rules live in `app.services`."""
