import itertools

import pytest

from app.client import Client
from app.schemas.collections import NewCollection
from harness.servers import Server

KEY = "secret"
_numbers = itertools.count()


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """A real one, since only a real server shows what becomes of an id in a URL."""
    with Server(tmp_path_factory.mktemp("server"), api_key=KEY) as running:
        yield running


@pytest.fixture
def client(server):
    """On an empty classic collection, which tells made-up people apart."""
    with server.client() as http:
        client = Client(server.url, KEY, collection=f"test-{next(_numbers)}", http=http)
        client.create_collection(NewCollection(name=client.collection_name, profile="classic"))
        yield client
