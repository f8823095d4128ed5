"""The way into every route: a place in the queue, then the caller's rights, and only then the body."""

from collections.abc import Callable, Coroutine, Iterator
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.types import Message

from app.api.access.callers import admit
from app.api.access.route_roles import OPEN, RULES
from app.api.serving.runtime import Runtime
from app.errors import Refusal
from app.schemas.json_text import parse_json
from app.services.api_keys import Caller
from app.services.service import Service

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

IMAGE_TAG = "Faces"
# Other bodies are small JSON objects, which the framework parses on the event loop.
_MAX_JSON_BYTES = 256 * 1024


class Admitted(NamedTuple):
    """A request that has its place in the queue, its caller's rights checked and its body read."""

    runtime: Runtime
    service: Service
    caller: Caller
    request: Request
    body: bytes


async def _admitted(request: Request) -> Admitted:
    admitted: Admitted = request.state.admitted
    return admitted


Call = Annotated[Admitted, Depends(_admitted)]


class GuardedRoute(APIRoute):
    """A route that admits a request before the framework sees its body."""

    def get_route_handler(self) -> Handler:
        handle, rule = super().get_route_handler(), RULES[self.name]
        if rule is OPEN:
            return handle
        takes_images = IMAGE_TAG in self.tags
        query_names = set(_query_names(self.dependant))

        async def guarded(request: Request) -> Response:
            runtime: Runtime = request.app.state.runtime
            max_bytes = runtime.settings.max_request_bytes
            with runtime.intake.place() as place:
                caller = await admit(runtime, request, rule)
                if not takes_images:
                    _check_query(request, query_names)
                    max_bytes = min(max_bytes, _MAX_JSON_BYTES)
                body = await runtime.intake.body(place, request, max_bytes)
                request.state.key_id = caller.key_id
                call = Admitted(runtime, runtime.service, caller, request, body)
                return await (self._answer_directly(call) if takes_images else _hand_over(call, handle))

        return guarded

    async def _answer_directly(self, call: Admitted) -> Response:
        """Call an image route, which reads its own options, without the framework's slow dependencies."""
        reply = await self.endpoint(call)
        return Response(reply.model_dump_json(), self.status_code or 200, media_type="application/json")


async def _hand_over(call: Admitted, handle: Handler) -> Response:
    """Let the framework check the request's parameters and body, and call its route."""
    request = call.request
    if call.body and "json" in request.headers.get("content-type", "").lower():
        json_body(call.body)  # the framework's own parsing has no bound, and names no cause

    async def replay() -> Message:
        return {"type": "http.request", "body": call.body}

    request.state.admitted = call
    try:
        return await handle(Request(request.scope, replay))
    finally:
        del request.state.admitted  # a cycle, which would hold the body until a collection


def guarded_router(tag: str) -> APIRouter:
    """Return a router whose routes all follow `route_roles.RULES`."""
    return APIRouter(route_class=GuardedRoute, tags=[tag])


def json_body(body: bytes, **options: Any) -> Any:
    """Parse a request's body with the options of `json.loads`, or refuse it with the cause."""
    try:
        return parse_json(body, **options)
    except ValueError as error:
        raise Refusal("invalid_request", f"The body is sent as application/json, but it {error}.") from None


def _query_names(dependant: Dependant) -> Iterator[str]:
    for parameter in dependant.query_params:  # which may be a model of several
        yield from getattr(parameter.field_info.annotation, "model_fields", [parameter.alias])
    for inner in dependant.dependencies:
        yield from _query_names(inner)


def _check_query(request: Request, known: set[str]) -> None:
    """Refuse unknown options, or a misspelt `collection` could erase somebody from the default one."""
    for name in request.query_params:
        if name not in known:
            raise Refusal("invalid_request", f"{name[:40]}: unknown option.")
        if len(set(request.query_params.getlist(name))) > 1:
            raise Refusal("invalid_request", f"{name}: given twice, with different values.")
