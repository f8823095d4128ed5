"""The one error that every layer raises for something a user can act on."""

from typing import Annotated, Any, Literal, get_args

# The codes, each with its HTTP status.
ErrorCode = (
    Annotated[Literal["unauthenticated"], 401]
    | Annotated[Literal["forbidden"], 403]
    | Annotated[Literal["not_found", "collection_not_found"], 404]
    | Annotated[Literal["person_not_found", "sample_not_found", "event_not_found"], 404]
    | Annotated[Literal["method_not_allowed"], 405]
    | Annotated[Literal["request_timeout"], 408]
    | Annotated[Literal["face_already_enrolled", "face_mismatch", "person_suspended"], 409]
    | Annotated[Literal["already_exists", "not_empty", "superseded"], 409]
    | Annotated[Literal["precondition_failed"], 412]
    | Annotated[Literal["too_large"], 413]
    | Annotated[Literal["unsupported_encoding"], 415]
    | Annotated[Literal["invalid_request", "invalid_image", "no_face", "multiple_faces", "low_quality"], 422]
    | Annotated[Literal["too_many_attempts"], 429]
    | Annotated[Literal["internal_error"], 500]
    | Annotated[Literal["overloaded", "database_unavailable", "model_unavailable"], 503]
    | Annotated[Literal["release_mismatch", "wipe_pending"], 503]
)
STATUS: dict[str, int] = {
    code: status for codes, status in map(get_args, get_args(ErrorCode)) for code in get_args(codes)
}


class Refusal(Exception):
    """A stable `code`, a `detail` that says what to do, and facts for programs in `extra`."""

    def __init__(self, code: ErrorCode, detail: str, **extra: Any) -> None:
        super().__init__(code, detail)
        self.code: ErrorCode = code
        self.detail = detail
        self.extra = extra

    def __str__(self) -> str:
        return self.detail
