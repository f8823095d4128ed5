"""Around every request: its id, its log line, its metrics, and a problem in place of a traceback."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.problems import refused
from app.errors import Refusal
from app.host.logs import REQUEST_ID
from app.services import metrics

log = logging.getLogger(__name__)

_USABLE_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_PROBES = ("/healthz", "/readyz")


class Observed:
    """Middleware that gives each request its id, log line and metrics, and hides tracebacks."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        token = REQUEST_ID.set(request_id)
        state = scope.setdefault("state", {})
        started, status = time.perf_counter(), 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers.append("x-request-id", request_id)
                headers.append("x-content-type-options", "nosniff")
                # Faces and names stay out of caches. Static files carry an ETag, and are checked against it.
                headers.setdefault("cache-control", "no-cache" if "etag" in headers else "no-store")
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        except Exception:
            log.exception("request failed")
            if not status:
                detail = f"Something went wrong on the server. Its log has the cause under {request_id}."
                response = await refused(Request(scope), Refusal("internal_error", detail))
                await response(scope, receive, send_marked)
        finally:
            _record(scope, state, status, time.perf_counter() - started)
            REQUEST_ID.reset(token)


def _record(scope: Scope, state: dict[str, object], status: int, seconds: float) -> None:
    # The route's pattern is logged, because the path itself may hold a person's id.
    route = getattr(scope.get("route"), "path_format", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    metrics.REQUESTS.labels(method, route, status).inc()
    metrics.REQUEST_SECONDS.labels(route).observe(seconds)
    facts = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 2)}
    facts |= {name: state[name] for name in ("code", "key_id") if state.get(name)}
    log.log(
        logging.DEBUG if route in _PROBES and status == 200 else logging.INFO,
        "request",
        extra={"facts": facts},
    )
