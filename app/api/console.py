"""The web console: static files that use the public API."""

from fastapi import FastAPI


def serve_console(app: FastAPI) -> None:
    pass
