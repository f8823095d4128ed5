"""The routes for collections."""

from typing import Annotated

from fastapi import Query

from app.api.access.guard import Call, guarded_router
from app.api.routes.parameters import Cursor, Limit, NamedCollection, Precondition
from app.api.serving.runtime import Lane
from app.schemas.collections import (
    Audit,
    Calibration,
    CalibrationRequest,
    Collection,
    CollectionChange,
    NewCollection,
    ProfileOptions,
)
from app.schemas.common import Page
from app.services import audit as auditing
from app.services import calibration, collections

router = guarded_router("Collections")

Confirmation = Annotated[str, Query(description="The collection's name; needed when it holds people.")]
SampleLimit = Annotated[
    int, Query(ge=1, le=100_000, description="Stop at the person after this many samples.")
]


@router.post("/collections", status_code=201)
async def create_collection(call: Call, collection: NewCollection) -> Collection:
    """Make a separate gallery, with a profile and thresholds of its own."""
    return await call.runtime.run("write", collections.create_collection, call.service, collection)


@router.get("/collections")
async def list_collections(call: Call, cursor: Cursor = "", limit: Limit = 100) -> Page[Collection]:
    """List the collections that this key may use, a page at a time."""
    runtime, service, caller, *_ = call
    return await runtime.run("read", collections.list_collections, service, caller, int(cursor or 0), limit)


@router.get("/collections/{name}")
async def get_collection(collection: NamedCollection) -> Collection:
    """Show a collection's settings, its counts and the thresholds in force."""
    return await collection.run("read", lambda service, _, name: collections.get_collection(service, name))


@router.patch("/collections/{name}")
async def change_collection(
    collection: NamedCollection, change: CollectionChange, if_match: Precondition
) -> Collection:
    """A new profile or parameter rebuilds every sample from its crop and makes the threshold automatic.

    The reply comes when the change is in force. Meanwhile the collection works as before, and a GET shows
    the progress.
    """
    lane: Lane = "rebuild" if change.model_fields_set & ProfileOptions.model_fields.keys() else "write"
    return await collection.run(lane, collections.change_collection, change, None, if_match)


@router.delete("/collections/{name}", status_code=204)
async def erase_collection(
    collection: NamedCollection, if_match: Precondition, confirm: Confirmation = ""
) -> None:
    """Erase the collection and everyone in it. `default` is emptied, not removed."""
    await collection.run("erase", collections.erase_collection, confirm, if_match)


@router.post("/collections/{name}/calibrate")
async def calibrate(collection: NamedCollection, asked: CalibrationRequest | None = None) -> Calibration:
    """Measure the gallery's error rates at each threshold. It changes nothing."""
    rate = (asked or CalibrationRequest()).false_accept_rate
    return await collection.run("report", lambda service, _, name: calibration.calibrate(service, name, rate))


@router.get("/collections/{name}/audit")
async def audit(collection: NamedCollection, cursor: Cursor = "", limit: SampleLimit = 10_000) -> Audit:
    """List people who seem to be enrolled twice, and samples that seem to be somebody else's."""
    return await collection.run(
        "report", lambda service, _, name: auditing.audit(service, name, int(cursor or 0), limit)
    )
