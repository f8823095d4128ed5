"""The machine that the service runs on: its cores, its memory and its log."""
