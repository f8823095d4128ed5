"""The machine that the service runs on: its cores, its memory, its log and its model files."""
