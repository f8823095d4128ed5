"""Requests to the service: the key, the retries and the pages."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import sleep
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from app.client.errors import ApiError, error_from
from app.schemas.common import Page

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True, repr=False)
class Connection:
    http: httpx.Client
    url: str
    api_key: str | None
    retries: int
    max_wait: float

    def send(
        self, method: str, path: str, media_type: str | None = None, stream: bool = False, **request: Any
    ) -> httpx.Response:
        """Return a successful response, after retries, or raise `ApiError`.

        With `stream`, the caller reads the response's body, and closes it.
        """
        headers = {b"X-API-Key": self.api_key.strip().encode()} if self.api_key else {}
        if media_type:
            headers[b"Content-Type"] = media_type.encode()
        retries_left = self.retries
        while True:
            response = self.http.send(
                self.http.build_request(method, self.url + path, headers=headers, **request), stream=stream
            )
            if response.is_success:
                return response
            response.read()
            error = error_from(response)
            wait = error.retry_after
            if retries_left <= 0 or wait is None or wait > self.max_wait or not _repeatable(error):
                raise error
            retries_left -= 1
            sleep(wait)

    def ask(self, reply: type[Model], method: str, path: str, **request: Any) -> Model:
        """Send a request, and return its body as the model `reply`."""
        response = self.send(method, path, **request)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError as cause:
            raise error_from(response) from cause

    def items(self, page_model: type[Page[Model]], path: str, **query: str | int) -> Iterator[Model]:
        """Yield the items of every page of a list."""
        cursor: str | None = ""
        while cursor is not None:
            page = self.ask(page_model, "GET", path, params={**query, "cursor": cursor})
            yield from page.items
            cursor = page.next_cursor


def _repeatable(error: ApiError) -> bool:
    # The erasure has happened, so a retry would hide in a 404 that its bytes await wiping.
    return error.status in (429, 503) and error.code != "wipe_pending"
