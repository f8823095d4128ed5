"""Parameters that the gallery routes share."""

from typing import Annotated

from fastapi import Depends, Path, Query

from app.api.guard import Call
from app.schemas.common import DEFAULT_COLLECTION, CollectionName


async def _from_query(call: Call, collection: Annotated[CollectionName, Query()] = DEFAULT_COLLECTION) -> str:
    call.caller.require_collection(collection)
    return collection


async def _from_path(call: Call, name: Annotated[CollectionName, Path()]) -> str:
    call.caller.require_collection(name)
    return name


async def _after(
    cursor: Annotated[
        str, Query(pattern=r"^[0-9]{0,18}$", description="The last page's `next_cursor`.")
    ] = "",
) -> int:
    return int(cursor or 0)


QueriedCollection = Annotated[str, Depends(_from_query)]
NamedCollection = Annotated[str, Depends(_from_path)]
After = Annotated[int, Depends(_after)]
Limit = Annotated[int, Query(ge=1, le=1000)]
