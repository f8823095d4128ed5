"""Parameters and headers that the gallery routes share."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

from fastapi import Depends, Header, Query, Response
from pydantic import WithJsonSchema

from app.api.access.guard import Admitted, Call
from app.api.serving.runtime import Lane
from app.schemas.common import CollectionName, Tagged
from app.services.api_keys import Caller
from app.services.etags import IfMatch
from app.services.service import Service
from app.storage.database import Arguments, Result

NamedOrOwn = Annotated[
    CollectionName | None, Query(description="Default: a bound key's own, else `default`.")
]


class CollectionCall(NamedTuple):
    """An admitted request about one collection, which its caller may use."""

    call: Admitted
    name: str
    response: Response

    async def run(
        self, lane: Lane, use_case: Callable[[Service, Caller, str, *Arguments], Result], *rest: *Arguments
    ) -> Result:
        """Run a use case on the thread pool of its `lane`. A record's tag goes into the `ETag` header."""
        runtime, service, caller, *_ = self.call
        result = await runtime.run(lane, use_case, service, caller, self.name, *rest)
        if isinstance(result, Tagged) and result.etag:
            self.response.headers["ETag"] = result.etag
        return result


async def _from_query(call: Call, response: Response, collection: NamedOrOwn = None) -> CollectionCall:
    return CollectionCall(call, call.caller.collection_for(collection), response)


async def _from_path(call: Call, response: Response, name: CollectionName) -> CollectionCall:
    return CollectionCall(call, call.caller.collection_for(name), response)


async def _if_match(
    if_match: Annotated[
        list[str] | None,
        WithJsonSchema({"type": "string"}),  # openapi-python-client leaves out a route whose header is a list
        Header(description="The `ETag` that you read. If it has changed, the reply is 412."),
    ] = None,
) -> IfMatch:
    return if_match and [tag.strip() for line in if_match for tag in line.split(",")]


Precondition = Annotated[IfMatch, Depends(_if_match)]
QueriedCollection = Annotated[CollectionCall, Depends(_from_query)]
NamedCollection = Annotated[CollectionCall, Depends(_from_path)]
Cursor = Annotated[str, Query(pattern=r"^[0-9]{0,18}$", description="The last page's `next_cursor`.")]
Limit = Annotated[int, Query(ge=1, le=1000)]
