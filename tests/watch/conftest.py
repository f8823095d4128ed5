import itertools

import pytest

from app.client import Client
from app.schemas.collections import NewCollection
from harness.servers import Server
from tests.console.photos import photo
from tests.watch.rigs import KEY

_numbers = itertools.count()


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), "--workers", 1, api_key=KEY) as running:
        yield running


@pytest.fixture
def office(server):
    """A client for a new collection with a history, which holds Ann and Bob."""
    with Client(server.url, KEY, collection=f"office-{next(_numbers)}") as client:
        client.create_collection(NewCollection(name=client.collection_name, history_days=1))
        client.enroll("ann", photo(0), metadata={"name": "Ann\nLée"})
        client.enroll("bob", photo(1))
        yield client
