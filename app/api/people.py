"""The routes for people and their samples."""

from typing import Annotated

from fastapi import Path, Query, Response

from app.api.guard import Call, guarded_router
from app.api.parameters import Limit, QueriedCollection
from app.schemas.common import MAX_ID_LENGTH, Page, PersonId
from app.schemas.people import PeopleOrder, Person, PersonChange, PersonSummary
from app.services import people

router = guarded_router("People")

# An id may hold slashes.
_PERSON = "/people/{person_id:path}"
_PRINTABLE = r"^[^\x00-\x1f]*$"

PathPersonId = Annotated[PersonId, Path(description="The id, as it was enrolled.")]
PathSampleId = Annotated[str, Path(max_length=64, pattern=_PRINTABLE)]
Search = Annotated[
    str,
    Query(max_length=MAX_ID_LENGTH, pattern=_PRINTABLE, description="Part of an id, in any case or accents."),
]
Sort = Annotated[PeopleOrder, Query(description="By time of enrolment, or by id in any case or accents.")]
Cursor = Annotated[
    str,
    Query(pattern=r"^([0-9]{1,18}(-([2-9a-f][0-9a-f])+)?)?$", description="The last page's `next_cursor`."),
]


@router.get("/people")
async def list_people(
    call: Call,
    collection: QueriedCollection,
    cursor: Cursor = "",
    limit: Limit = 100,
    q: Search = "",
    sort: Sort = "enrolled",
) -> Page[PersonSummary]:
    """People, a page at a time."""
    return await call.runtime.run(
        "read", people.list_people, call.service, collection, q, sort, cursor, limit
    )


@router.get(_PERSON)
async def get_person(call: Call, collection: QueriedCollection, person_id: PathPersonId) -> Person:
    return await call.runtime.run("read", people.get_person, call.service, collection, person_id)


@router.patch(_PERSON)
async def change_person(
    call: Call, collection: QueriedCollection, person_id: PathPersonId, change: PersonChange
) -> Person:
    """Rename a person, or change their metadata or expiry."""
    return await call.runtime.run("write", people.change_person, call.service, collection, person_id, change)


@router.delete(_PERSON, status_code=204)
async def erase_person(call: Call, collection: QueriedCollection, person_id: PathPersonId) -> None:
    """Erase the id, the metadata, the histograms and the crops, for good."""
    await call.runtime.run("erase", people.erase_person, call.service, collection, person_id)


@router.delete("/samples/{sample_id}", status_code=204)
async def erase_sample(call: Call, collection: QueriedCollection, sample_id: PathSampleId) -> None:
    """Erase one sample. Its person stays, even with none left."""
    await call.runtime.run("erase", people.erase_sample, call.service, collection, sample_id)


@router.get(
    "/samples/{sample_id}/face", response_class=Response, responses={200: {"content": {"image/png": {}}}}
)
async def get_sample_face(call: Call, collection: QueriedCollection, sample_id: PathSampleId) -> Response:
    """The stored grey crop."""
    png = await call.runtime.run("read", people.sample_face, call.service, collection, sample_id)
    return Response(png, media_type="image/png")
