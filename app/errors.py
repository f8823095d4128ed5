"""The one error that every layer raises for something a user can act on."""

from typing import Any, Literal

ErrorCode = Literal[
    "unauthenticated",
    "forbidden",
    "not_found",
    "person_not_found",
    "sample_not_found",
    "event_not_found",
    "collection_not_found",
    "method_not_allowed",
    "request_timeout",
    "face_already_enrolled",
    "face_mismatch",
    "person_suspended",
    "already_exists",
    "not_empty",
    "superseded",
    "precondition_failed",
    "too_large",
    "unsupported_encoding",
    "invalid_request",
    "invalid_image",
    "no_face",
    "multiple_faces",
    "low_quality",
    "too_many_attempts",
    "internal_error",
    "overloaded",
    "database_unavailable",
    "model_unavailable",
    "release_mismatch",
    "wipe_pending",
]


class Refusal(Exception):
    """A stable `code`, a `detail` that says what to do, and facts for programs in `extra`."""

    def __init__(self, code: ErrorCode, detail: str, **extra: Any) -> None:
        super().__init__(code, detail)
        self.code: ErrorCode = code
        self.detail = detail
        self.extra = extra

    def __str__(self) -> str:
        return self.detail
