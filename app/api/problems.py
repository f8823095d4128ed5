"""Every error as RFC 9457 `application/problem+json`."""

from http import HTTPMethod, HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.routing import Match

from app.errors import STATUS, Refusal
from app.schemas.common import Problem, describe_errors

MEDIA_TYPE = "application/problem+json"


async def refused(request: Request, refusal: Refusal) -> Response:
    """Return the HTTP response for a refusal, with the status and headers that its code calls for."""
    request.state.code = refusal.code  # for the request's log line
    status = STATUS[refusal.code]
    # A detail may name a field that the caller spelt with broken Unicode.
    detail = refusal.detail.encode(errors="replace").decode()
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, code=refusal.code, detail=detail, **refusal.extra
    )
    response = Response(problem.model_dump_json(exclude_none=True), status, media_type=MEDIA_TYPE)
    if status in (429, 503):
        response.headers["Retry-After"] = str(refusal.extra.get("retry_after", 1))
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def answer_errors_with_problems(app: FastAPI) -> None:
    """Make the app answer every refusal and framework error as a problem."""
    app.exception_handler(Refusal)(refused)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        errors = list(error.errors())
        if any(item["loc"] == ("body",) and item["type"] != "value_error" for item in errors):
            detail = "Send a JSON object, with Content-Type: application/json."
        else:
            detail = describe_errors(errors)
        return await refused(request, Refusal("invalid_request", detail))

    @app.exception_handler(HTTPException)
    async def from_framework(request: Request, error: HTTPException) -> Response:
        refusal = Refusal("invalid_request", "The request cannot be read. Send well-formed JSON in UTF-8.")
        if error.status_code == 404:
            refusal = Refusal("not_found", "There is no such route. /docs lists them.")
        if error.status_code == 405:
            refusal = Refusal("method_not_allowed", "This route does not take that method. See /docs.")
        response = await refused(request, refusal)
        if error.status_code == 405:
            response.headers["Allow"] = ", ".join(_allowed_methods(request))
        return response


def _allowed_methods(request: Request) -> list[str]:
    """List the methods of all routes at this path, where the framework knows only the first route's."""
    if not isinstance(request.scope.get("route"), APIRoute):
        return ["GET", "HEAD"]  # a page or a static file
    asked = {name: request.scope[name] for name in ("type", "path", "root_path", "headers")}
    return [
        method
        for method in HTTPMethod
        if any(route.matches(asked | {"method": method})[0] is Match.FULL for route in request.app.routes)
    ]
