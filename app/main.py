"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline

from app import __version__
from app.api.openapi import DESCRIPTION, complete_schema
from app.api.problems import answer_errors_with_problems
from app.api.routes import collections, events, faces, people, system
from app.api.routes.pages import serve_pages
from app.api.serving.lingering import Lingering
from app.api.serving.observing import Observed
from app.api.serving.runtime import Runtime
from app.api.serving.shortcut import Shortcut
from app.api.serving.workers import end_with_parent
from app.host.logs import log_as_json
from app.settings import Settings, load_settings


def create_app(settings: Settings) -> FastAPI:
    """Return an application that opens its database and warms up when the server starts it."""
    runtime = Runtime(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        log_as_json(settings.log_level)
        end_with_parent()
        runtime.start()
        yield
        runtime.stop()

    app = FastAPIOffline(
        title="lbph-service",
        version=__version__,
        description=DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # spans would carry people's ids
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.runtime = runtime
    for resource in (faces, people, events, collections, system):
        app.include_router(resource.router)
    serve_pages(app)
    answer_errors_with_problems(app)
    complete_schema(app)
    app.add_middleware(Shortcut, [route for route in faces.router.routes if isinstance(route, APIRoute)])
    app.add_middleware(Observed)
    app.add_middleware(Lingering)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["ETag", "Retry-After", "X-Request-ID"],
        )
    return app


app = create_app(load_settings())
