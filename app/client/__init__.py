"""A typed client for the service. It needs only httpx and pydantic, and returns `app.schemas` models."""

from app.client.arguments import Image
from app.client.client import Client
from app.client.errors import ApiError

__all__ = ["ApiError", "Client", "Image"]
