"""What the client raises when a request is refused."""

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


def error_from(response: httpx.Response) -> ApiError:
    """Return the error that a response states, or `unexpected_response` if it is not the service's."""
    try:
        problem = Problem.model_validate_json(response.content)
    except ValidationError:
        status = response.status_code
        detail = f"This HTTP {status} reply is not the service's. Check the URL and proxy."
        problem = Problem(
            title=response.reason_phrase, status=status, code="unexpected_response", detail=detail
        )
    seconds = response.headers.get("retry-after", "")
    return ApiError(problem, float(seconds) if seconds.isdecimal() else None)
