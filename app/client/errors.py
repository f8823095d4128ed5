"""What the client raises when a request is refused."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx
from pydantic import ValidationError

from app.schemas.common import Problem


class ApiError(Exception):
    """Branch on `code`. `problem` has the rest, such as the `boxes` of `multiple_faces`."""

    def __init__(self, problem: Problem, retry_after: float | None = None) -> None:
        super().__init__(problem, retry_after)
        self.problem = problem
        self.code = problem.code
        self.status = problem.status
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.code}: {self.problem.detail}"


def invalid_request(detail: str) -> ApiError:
    """Return the refusal that the server would give, for a value that cannot safely be sent to it."""
    return ApiError(Problem(title="Unprocessable Content", status=422, code="invalid_request", detail=detail))


def error_from(response: httpx.Response) -> ApiError:
    """Return the error that a response states, or `unexpected_response` if it is not the service's."""
    try:
        problem = Problem.model_validate_json(response.content)
    except ValidationError:
        problem = Problem(
            title=response.reason_phrase,
            status=response.status_code,
            code="unexpected_response",
            detail=f"This HTTP {response.status_code} reply is not the service's. Check the URL and proxy.",
        )
    return ApiError(problem, _seconds_until(response.headers.get("retry-after", "")))


def _seconds_until(retry_after: str) -> float | None:
    """Return the seconds that `Retry-After` asks for. The service sends those; a proxy may send a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(0.0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None
