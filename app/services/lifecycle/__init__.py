"""What a server does outside requests: start-up, warm-up, rebuilds and housekeeping."""
