"""The routes for a collection's history."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Literal

from fastapi import Path, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.api.access.guard import Admitted, Call, guarded_router
from app.api.routes.parameters import QueriedCollection
from app.schemas.attendance import Attendance, AttendanceFilter
from app.schemas.common import CollectionName, Page, Strict
from app.schemas.events import Event, EventEnrolment, EventFilter, EventId
from app.schemas.recognition import Enrolment
from app.services.history import attendance, events
from app.transfer import history_csv

router = guarded_router("History")

PathEventId = Annotated[EventId, Path(description="From a reply or from `GET /events`.")]


class ListQuery(Strict):
    collection: CollectionName | None = Field(None, description="Default: a bound key's own, else `default`.")
    cursor: str = Field("", pattern=r"^[0-9]{0,18}$", description="The last page's `next_cursor`.")
    format: Literal["json", "csv"] = Field("json", description="`csv` streams every page as one file.")


class EventQuery(EventFilter, ListQuery):
    limit: int = Field(100, ge=1, le=1000)


class AttendanceQuery(AttendanceFilter, ListQuery):
    pass


@router.get("/events", response_model=Page[Event], responses={200: {"content": {"text/csv": {}}}})
async def list_events(call: Call, wanted: Annotated[EventQuery, Query()]) -> Page[Event] | Response:
    """List who came, who was refused, and who read or changed what. It needs `history_days`."""
    name, after = call.caller.collection_for(wanted.collection), int(wanted.cursor or 0)
    if wanted.format == "json":
        return await call.runtime.run(
            "read", events.list_events, call.service, name, wanted, after, wanted.limit
        )
    return await _download(
        call, f"events-{name}.csv", history_csv.events_file(call.service, name, wanted, after)
    )


@router.get("/attendance", response_model=Page[Attendance], responses={200: {"content": {"text/csv": {}}}})
async def list_attendance(
    call: Call, wanted: Annotated[AttendanceQuery, Query()]
) -> Page[Attendance] | Response:
    """List who came on each day of the collection's `timezone`, or who did not. It needs `history_days`."""
    name, after = call.caller.collection_for(wanted.collection), int(wanted.cursor or 0)
    if wanted.format == "json":
        return await call.runtime.run("read", attendance.list_attendance, call.service, name, wanted, after)
    parts = history_csv.attendance_file(call.service, name, wanted, after)
    return await _download(call, f"attendance-{name}.csv", parts)


async def _download(call: Admitted, filename: str, parts: Iterator[bytes]) -> Response:
    """Stream a CSV file. Each part is a read of its own, so a slow download pins no bytes and no thread."""

    async def streamed(part: bytes | None) -> AsyncIterator[bytes]:
        while part is not None:
            yield part
            part = await call.runtime.run("read", lambda: next(parts, None))

    first = await call.runtime.run("read", lambda: next(parts))  # which can still be refused with a status
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return StreamingResponse(streamed(first), media_type="text/csv", headers=headers)


@router.get(
    "/events/{event_id}/face", response_class=Response, responses={200: {"content": {"image/png": {}}}}
)
async def get_event_face(collection: QueriedCollection, event_id: PathEventId) -> Response:
    """Get the grey crop of a near miss, which is kept for the collection's `keep_misses_hours`."""
    png = await collection.run("read", events.event_face, event_id)
    return Response(png, media_type="image/png")


@router.post("/events/{event_id}/enroll", status_code=201)
async def enroll_event(
    collection: QueriedCollection, event_id: PathEventId, asked: EventEnrolment
) -> Enrolment:
    """Add a near miss's crop to the person whom you name, under the checks of `/enroll`. It needs `force`."""
    return await collection.run("write", events.enrol_event, event_id, asked)
