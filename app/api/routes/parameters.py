"""Parameters and headers that the gallery routes share."""

from typing import Annotated, TypeVar

from fastapi import Depends, Header, Path, Query, Response

from app.api.access.guard import Call
from app.schemas.common import CollectionName, Tagged
from app.services.etags import IfMatch

Record = TypeVar("Record", bound=Tagged)


async def _from_query(
    call: Call,
    collection: Annotated[
        CollectionName | None, Query(description="Default: a bound key's own, else `default`.")
    ] = None,
) -> str:
    return call.caller.collection_for(collection)


async def _from_path(call: Call, name: Annotated[CollectionName, Path()]) -> str:
    return call.caller.collection_for(name)


async def _after(
    cursor: Annotated[
        str, Query(pattern=r"^[0-9]{0,18}$", description="The last page's `next_cursor`.")
    ] = "",
) -> int:
    return int(cursor or 0)


async def _if_match(
    if_match: Annotated[
        list[str] | None, Header(description="The `ETag` that you read. If it has changed, the reply is 412.")
    ] = None,
) -> IfMatch:
    return if_match and [tag.strip() for line in if_match for tag in line.split(",")]


def with_etag(response: Response, record: Record) -> Record:
    """Put the record's tag in the response's headers, and return the record."""
    assert record.etag
    response.headers["ETag"] = record.etag
    return record


Precondition = Annotated[IfMatch, Depends(_if_match)]
QueriedCollection = Annotated[str, Depends(_from_query)]
NamedCollection = Annotated[str, Depends(_from_path)]
After = Annotated[int, Depends(_after)]
Limit = Annotated[int, Query(ge=1, le=1000)]
