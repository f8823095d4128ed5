"""Probes, metrics and facts about the service."""

from importlib import import_module

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from app import __version__
from app.api.access.guard import Call, guarded_router
from app.api.serving.runtime import Runtime
from app.errors import Refusal
from app.profiles import PROFILES, profile_class
from app.schemas.common import DEFAULT_COLLECTION
from app.schemas.limits import Limits
from app.schemas.system import Caller, Info, Status
from app.services.collections import gallery_sizes
from app.services.metrics import exposition
from app.services.pipeline import pipeline_version

router = guarded_router("System")

# Modules are asked for their versions, since several distributions supply `cv2`, and some leave no metadata.
_LIBRARIES = {"opencv": "cv2", "pillow": "PIL"} | {
    name: name for name in ("fastapi", "numba", "numpy", "sqlalchemy")
}


@router.get("/healthz")
async def healthz() -> Status:
    """The process is alive."""
    return Status(status="ok")


@router.get("/readyz")
async def readyz(request: Request) -> Status:
    """The collection `default` can be served: it can be read, has its model, and can record visits."""
    runtime: Runtime = request.app.state.runtime
    service = runtime.service
    try:
        view = await runtime.run("keys", service.galleries.view, DEFAULT_COLLECTION)
        await runtime.run("keys", view.profile.load)
    except Refusal as refusal:
        if refusal.code == "model_unavailable":  # its detail may name a folder, and this route needs no key
            raise Refusal(refusal.code, "The collection default lacks its model. See the log.") from None
        raise
    if view.row.history_days:
        await runtime.run("history", service.journal.require_writable, view.row)
    return Status(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(call: Call) -> Response:
    """Get the metrics, in Prometheus's format."""
    text = await call.runtime.run("read", lambda: exposition(gallery_sizes(call.service)))
    return Response(text, media_type="text/plain; version=0.0.4")


@router.get("/info")
async def info(call: Call) -> Info:
    """Show the versions, the detector in use, the limits, and what this caller may do."""
    pipelines = {name: pipeline_version(profile_class(name)()) for name in PROFILES}
    return Info(
        version=__version__,
        versions=pipelines | {name: import_module(module).__version__ for name, module in _LIBRARIES.items()},
        detector=call.service.faces.detector,
        database=call.service.database.kind,
        limits=Limits(**call.service.settings.model_dump(include=set(Limits.model_fields))),
        caller=Caller(role=call.caller.role, collection=call.caller.collection, name=call.caller.name),
    )
