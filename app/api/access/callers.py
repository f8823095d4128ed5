"""Who a request comes from."""

import os
import re
import sys

from fastapi import Request

from app.api.access.route_roles import AccessRule
from app.api.access.socket_owner import plain_address, socket_owner
from app.api.serving.runtime import Runtime
from app.errors import Refusal
from app.services.api_keys import ADMIN, Caller, authenticate, is_configured_key

_FORWARDING = re.compile(r"forwarded|via|x-forwarded-.*|x-original-.*|.*(real|client|connecting)-ip")
_HOST = re.compile(r"(?:\[(?P<bracketed>.+)\]|(?P<plain>[^:]+))(?::\d+)?")


async def admit(runtime: Runtime, request: Request, rule: AccessRule) -> Caller:
    """Return the request's caller, or refuse one whom the route's `rule` does not allow."""
    key, settings = _key(request), runtime.settings
    if is_configured_key(settings, key):
        return ADMIN
    local = settings.api_key is None and _is_direct_local(request, settings.cors_origins)
    database = runtime.service.database
    if database.is_sqlite:  # Its readers never wait, and answer sooner than a thread could wake.
        caller = authenticate(settings, database, key, local)
    else:
        caller = await runtime.run("keys", authenticate, settings, database, key, local)
    if caller.role not in rule.roles:
        raise Refusal("forbidden", f"This route needs a key whose role is {' or '.join(rule.roles)}.")
    if caller.collection and not rule.bound_keys:
        raise Refusal("forbidden", "This route needs a key that is not bound to a collection.")
    return caller


def is_loopback(host: str) -> bool:
    """Tell whether a host name or address means this machine."""
    try:
        return plain_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _key(request: Request) -> str | None:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    key = request.headers.get("x-api-key") or (credentials if scheme.lower() == "bearer" else "")
    return key.encode("latin-1").decode(errors="replace").strip() or None


def _is_direct_local(request: Request, listed_origins: list[str]) -> bool:
    """Tell whether the server's own user calls directly.

    A loopback peer is not enough: it may be another user, a proxy, or a browser that a site steers.
    """
    headers, client = request.headers, request.scope.get("client")
    if not client or not is_loopback(client[0]):
        return False
    # HTTP/1.0 is what nginx speaks by default, and it adds no header of its own.
    if request.scope["http_version"] == "1.0" or any(map(_FORWARDING.fullmatch, headers.keys())):
        return False
    host, origin = headers.get("host", ""), headers.get("origin")
    if origin is not None and origin not in (f"{request.scope['scheme']}://{host}", *listed_origins):
        return False
    named = _HOST.fullmatch(host)
    if not named or not is_loopback(named["bracketed"] or named["plain"]):
        return False
    return sys.platform != "linux" or socket_owner(client, request.scope["server"]) in (0, os.geteuid())
