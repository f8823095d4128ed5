"""The routes for people and their samples."""

import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Response
from starlette.routing import Match
from starlette.types import Scope

from app.api.access.guard import GuardedRoute, guarded_router
from app.api.routes.parameters import Limit, Precondition, QueriedCollection
from app.schemas.common import MAX_ID_LENGTH, Page, PersonId
from app.schemas.people import MERGE_PATCH, Merge, PeopleOrder, Person, PersonChange, PersonSummary
from app.services import people
from app.transfer.person_archive import person_archive

router = guarded_router("People")

# An id may hold slashes.
_PERSON = "/people/{person_id:path}"
_ZIP = "application/zip"
_ALSO_A_MERGE_PATCH = {
    "requestBody": {"content": {MERGE_PATCH: {"schema": {"$ref": "#/components/schemas/PersonChange"}}}}
}
_PRINTABLE = r"^[^\x00-\x1f]*$"

PathPersonId = Annotated[PersonId, Path(description="The id, as it was enrolled.")]
PathSampleId = Annotated[str, Path(max_length=64, pattern=_PRINTABLE)]
Search = Annotated[
    str,
    Query(
        max_length=MAX_ID_LENGTH, pattern=_PRINTABLE, description="Words to find in ids and metadata values."
    ),
]
Sort = Annotated[PeopleOrder, Query(description="By time of enrolment, or by id in any case or accents.")]
Cursor = Annotated[
    str,
    Query(pattern=r"^([0-9]{1,18}(-([2-9a-f][0-9a-f])+)?)?$", description="The last page's `next_cursor`."),
]


@router.get("/people")
async def list_people(
    collection: QueriedCollection,
    cursor: Cursor = "",
    limit: Limit = 100,
    q: Search = "",
    sort: Sort = "enrolled",
) -> Page[PersonSummary]:
    """List people, a page at a time."""
    return await collection.run("read", people.list_people, q, sort, cursor, limit)


class _ActionRoute(GuardedRoute):
    """A route below a person's path. `/people/x%2Fexport` is not one: it is the person `x/export`."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        action = self.path.rpartition("/")[2]
        if (scope.get("raw_path") or b"").lower().endswith(f"%2f{action}".encode()):
            return Match.NONE, {}
        return super().matches(scope)


_actions = APIRouter(route_class=_ActionRoute, tags=router.tags)


@_actions.post(f"{_PERSON}/merge")
async def merge_person(
    collection: QueriedCollection, person_id: PathPersonId, merge: Merge, if_match: Precondition
) -> Person:
    """Make two ids one person, all at once. This id remains, with the samples of both."""
    return await collection.run("write", people.merge_person, person_id, merge, if_match)


@_actions.get(f"{_PERSON}/export", response_class=Response, responses={200: {"content": {_ZIP: {}}}})
async def export_person(collection: QueriedCollection, person_id: PathPersonId) -> Response:
    """Download a zip of all that is held on the person."""
    archive = await collection.run("read", person_archive, person_id)
    name = quote(re.sub(r"[^\w-]", "_", person_id)[:50])
    disposition = f"attachment; filename=person.zip; filename*=UTF-8''person-{name}.zip"
    return Response(archive, media_type=_ZIP, headers={"Content-Disposition": disposition})


router.routes += _actions.routes  # before the person's own path, which would swallow theirs


@router.get(_PERSON)
async def get_person(collection: QueriedCollection, person_id: PathPersonId) -> Person:
    """Show one person, with their samples."""
    return await collection.run("read", people.get_person, person_id)


@router.patch(_PERSON, openapi_extra=_ALSO_A_MERGE_PATCH)
async def change_person(
    collection: QueriedCollection, person_id: PathPersonId, change: PersonChange, if_match: Precondition
) -> Person:
    """Rename or suspend a person, or change their metadata or expiry. A merge patch keeps other metadata."""
    merges = collection.call.request.headers.get("content-type", "").lower().startswith(MERGE_PATCH)
    return await collection.run("write", people.change_person, person_id, change, merges, if_match)


@router.delete(_PERSON, status_code=204)
async def erase_person(
    collection: QueriedCollection, person_id: PathPersonId, if_match: Precondition
) -> None:
    """Erase the id, the metadata, the histograms, the crops and the events, for good."""
    await collection.run("erase", people.erase_person, person_id, if_match)


@router.delete("/samples/{sample_id}", status_code=204)
async def erase_sample(collection: QueriedCollection, sample_id: PathSampleId) -> None:
    """Erase one sample. Its person stays, even with none left."""
    await collection.run("erase", people.erase_sample, sample_id)


@router.get(
    "/samples/{sample_id}/face", response_class=Response, responses={200: {"content": {"image/png": {}}}}
)
async def get_sample_face(collection: QueriedCollection, sample_id: PathSampleId) -> Response:
    """Get the stored grey crop."""
    png = await collection.run("read", people.sample_face, sample_id)
    return Response(png, media_type="image/png")
