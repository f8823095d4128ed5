"""Requests to the service: the key, the retries and the pages."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from time import sleep
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from app.client.errors import error_from
from app.schemas.common import Page

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True, repr=False)
class Connection:
    http: httpx.Client
    url: str
    api_key: str | None
    retries: int
    max_wait: float
    query: dict[str, str] = field(default_factory=dict)

    def send(self, method: str, path: str, stream: bool = False, **request: Any) -> httpx.Response:
        """Return a successful response, after retries, or raise `ApiError`. The caller closes a `stream`."""
        params = self.query | request.pop("params", {})
        built = self.http.build_request(method, self.url + path, params=params, **request)
        if self.api_key:
            built.headers.update({b"X-API-Key": self.api_key.strip().encode()})
        retries_left = self.retries
        while not (response := self.http.send(built, stream=stream)).is_success:
            response.read()
            error = error_from(response)
            # After `wipe_pending` the erasure has happened, so a retry would hide the warning in a 404.
            repeatable = error.status in (429, 503) and error.code != "wipe_pending" and retries_left > 0
            if not repeatable or error.retry_after is None or error.retry_after > self.max_wait:
                raise error
            retries_left -= 1
            sleep(error.retry_after)
        return response

    def ask(self, reply: type[Model], method: str, path: str, **request: Any) -> Model:
        """Send a request, and return its body as the model `reply`."""
        response = self.send(method, path, **request)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError as cause:
            raise error_from(response) from cause

    def download(self, path: str, query: dict[str, str]) -> Iterator[bytes]:
        """Yield a file's parts as they come."""
        with closing(self.send("GET", path, params=query, stream=True)) as response:
            yield from response.iter_bytes()

    def items(self, page_model: type[Page[Model]], path: str, **query: str | int) -> Iterator[Model]:
        """Yield the items of every page of a list."""
        cursor: str | None = ""
        while cursor is not None:
            page = self.ask(page_model, "GET", path, params={**query, "cursor": cursor})
            yield from page.items
            cursor = page.next_cursor
