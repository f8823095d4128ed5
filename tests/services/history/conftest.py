import pytest

from app.client import Client
from app.schemas.collections import CollectionChange
from app.storage.history import events
from tests.calls import enrol
from tests.pictures import picture


@pytest.fixture
def clock(monkeypatch):
    """Return a function that moves the history's clock on by so many seconds."""
    real, ahead = events.now, [0]
    monkeypatch.setattr(events, "now", lambda: real() + ahead[0])

    def advance(seconds):
        ahead[0] += int(seconds * events.SECOND)

    return advance


@pytest.fixture
def door(http):
    """A client for a collection of ann and bob, whose history was turned on after their enrolment."""
    enrol(http, "ann", 0)
    enrol(http, "bob", 1)
    client = client_of(http)
    client.change_collection(CollectionChange(history_days=30))
    return client


def client_of(http, key=None, **options):
    return Client("http://testserver", key, http=http, retries=0, **options)


def service_of(http):
    return http.app.state.runtime.service


def show(client, person, photo=99, **options):
    return client.identify(picture(person, photo), detect=False, **options)


def nearly(client, person, photo=99, **options):
    """Show a face under a threshold that it just fails."""
    distance = client.compare(picture(person), picture(person, photo), detect=False).distance
    return show(client, person, photo, threshold=0.9 * distance, **options)


def facts(client, *fields, **wanted):
    return [
        tuple(getattr(event, field) for field in fields) for event in client.events(sort="oldest", **wanted)
    ]
