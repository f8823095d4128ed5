"""Who a request comes from."""

import re
from ipaddress import ip_address

from fastapi import Request

from app.api.rules import Rule
from app.api.runtime import Runtime
from app.errors import Refusal
from app.services.access import ADMIN, Caller, authenticate, is_configured_key

_FORWARDING = re.compile(r"forwarded|via|x-forwarded-.*|x-original-.*|.*(real|client|connecting)-ip")
_HOST = re.compile(r"(?:\[(?P<bracketed>.+)\]|(?P<plain>[^:]+))(?::\d+)?")
# Starlette's TestClient, which runs inside this process. No socket has such a peer.
_IN_PROCESS_PEER = "testclient"


async def admit(runtime: Runtime, request: Request, rule: Rule) -> Caller:
    key, settings = _key(request), runtime.settings
    if is_configured_key(settings, key):
        return ADMIN
    local = _is_direct_local(request, settings.cors_origins)
    database = runtime.service.database
    if database.is_sqlite:  # whose readers never wait, and answer sooner than a thread could wake
        caller = authenticate(settings, database, key, local)
    else:
        caller = await runtime.run("keys", authenticate, settings, database, key, local)
    if caller.role not in rule.roles:
        raise Refusal("forbidden", f"This route needs a key whose role is {' or '.join(rule.roles)}.")
    if caller.collection and not rule.bound_keys:
        raise Refusal("forbidden", "This route needs a key that is not bound to a collection.")
    return caller


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _key(request: Request) -> str | None:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    key = request.headers.get("x-api-key") or (credentials if scheme.lower() == "bearer" else "")
    return key.encode("latin-1").decode(errors="replace").strip() or None


def _is_direct_local(request: Request, listed_origins: list[str]) -> bool:
    """A loopback peer is not enough: it may be a proxy, or a browser that another site is steering."""
    headers = request.headers
    if request.client is None or any(map(_FORWARDING.fullmatch, headers.keys())):
        return False
    host, origin = headers.get("host", ""), headers.get("origin")
    if origin is not None and origin not in (f"{request.scope['scheme']}://{host}", *listed_origins):
        return False
    named, peer = _HOST.fullmatch(host), request.client.host
    loopback_host = bool(named and is_loopback(named["bracketed"] or named["plain"]))
    if peer == _IN_PROCESS_PEER:
        return loopback_host or host == "testserver"
    return loopback_host and is_loopback(peer)
