"""The routes for a collection's history."""

from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import Depends, Path, Query, Response
from fastapi.responses import StreamingResponse

from app.api.access.guard import Call, guarded_router
from app.api.routes.parameters import After, Limit, QueriedCollection
from app.schemas.common import Moment, Page, PersonId, Source
from app.schemas.events import Action, Event, EventEnrolment, EventFilter, EventId, EventOrder
from app.schemas.recognition import Enrolment, Outcome
from app.services.history import near_misses, reading
from app.transfer import events_csv

router = guarded_router("History")

_CSV_ROWS_AT_ONCE = 500

PathEventId = Annotated[EventId, Path(description="From a reply or from `GET /events`.")]
Format = Annotated[
    Literal["json", "csv"],
    Query(alias="format", description="`csv` streams every page as one file, whatever the limit."),
]


async def _filter(
    person_id: Annotated[
        PersonId | None, Query(description="Their events, and the near misses closest to them.")
    ] = None,
    source: Annotated[Source | None, Query()] = None,
    action: Action | None = None,
    outcome: Outcome | None = None,
    since: Annotated[Moment | None, Query(description="Events that began at this time or later.")] = None,
    until: Annotated[Moment | None, Query(description="Events that began before this time.")] = None,
    has_face: Annotated[bool | None, Query(description="True lists the kept near misses.")] = None,
    sort: Annotated[EventOrder, Query(description="Which come first.")] = "newest",
) -> EventFilter:
    return EventFilter(
        person_id=person_id,
        source=source,
        action=action,
        outcome=outcome,
        since=since,
        until=until,
        has_face=has_face,
        sort=sort,
    )


@router.get("/events", response_model=Page[Event], responses={200: {"content": {"text/csv": {}}}})
async def list_events(
    call: Call,
    collection: QueriedCollection,
    wanted: Annotated[EventFilter, Depends(_filter)],
    after: After,
    limit: Limit = 100,
    file_format: Format = "json",
) -> Page[Event] | Response:
    """List who came, who was refused, and who read or changed what. It needs `history_days`."""
    if file_format == "json":
        return await call.runtime.run(
            "read", reading.list_events, call.service, collection, wanted, after, limit
        )

    # Each part is a read of its own, so a slow download pins no erased bytes and holds no thread.
    def part(cursor: int) -> tuple[bytes, int]:
        page = reading.list_events(call.service, collection, wanted, cursor, _CSV_ROWS_AT_ONCE)
        return events_csv.csv_rows(page.items), int(page.next_cursor or 0)

    async def parts(rows: bytes, cursor: int) -> AsyncIterator[bytes]:
        yield events_csv.HEADER + rows
        while cursor:
            rows, cursor = await call.runtime.run("read", part, cursor)
            yield rows

    first = await call.runtime.run("read", part, after)  # which can still be refused with a status
    disposition = f'attachment; filename="events-{collection}.csv"'
    return StreamingResponse(
        parts(*first), media_type="text/csv", headers={"Content-Disposition": disposition}
    )


@router.get(
    "/events/{event_id}/face", response_class=Response, responses={200: {"content": {"image/png": {}}}}
)
async def get_event_face(call: Call, collection: QueriedCollection, event_id: PathEventId) -> Response:
    """Get the grey crop of a near miss, which is kept for the collection's `keep_misses_hours`."""
    png = await call.runtime.run(
        "read", near_misses.event_face, call.service, call.caller, collection, event_id
    )
    return Response(png, media_type="image/png")


@router.post("/events/{event_id}/enroll", status_code=201)
async def enroll_event(
    call: Call, collection: QueriedCollection, event_id: PathEventId, asked: EventEnrolment
) -> Enrolment:
    """Add a near miss's crop to the person whom you name, under the same checks as `/enroll`."""
    return await call.runtime.run(
        "write", near_misses.enrol_event, call.service, call.caller, collection, event_id, asked
    )
