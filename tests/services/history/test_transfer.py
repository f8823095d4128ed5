"""History in exports, imports and a person's zip."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from app.schemas.collections import CollectionChange
from app.schemas.people import PersonChange
from app.storage.history import events
from tests.pictures import picture
from tests.services.history.conftest import client_of, facts, nearly, show
from tests.storage.test_damage import run_sql


@pytest.fixture
def missed(door):
    door.change_collection(CollectionChange(keep_misses_hours=5))
    for person in (0, 0, 1, 7):
        show(door, person, source="Tür")
    return nearly(door, 0).event_id


def test_an_export_restores_its_history_once(door, missed, database_url, lbph, start):
    before = list(door.events())
    assert "5 events" in lbph("export", "all.lbph", database_url=database_url).out
    assert facts(door, "action", "source")[-1] == ("export", "command line")
    for url in ("sqlite:///copy.db", database_url):
        assert (
            "Would add 5 events"
            in lbph("import", "all.lbph", "--collection", "copy", "--dry-run", database_url=url).out
        )
        for first in (True, False):
            done = lbph("import", "all.lbph", "--collection", "copy", database_url=url)
            assert done.status == 0 and ("Added 5 events" in done.out) == first
        copy = client_of(start(database_url=url), collection="copy")
        assert list(copy.events()) == before
        assert copy.event_face(missed) == door.event_face(missed)
    door.change_person("ann", PersonChange(person_id="anna"))
    now = list(door.events())
    assert lbph("import", "all.lbph", database_url=database_url).status == 0
    assert list(door.events()) == now


def test_an_import_keeps_no_more_than_the_collection_would(door, missed, database_url, lbph, clock):
    lbph("export", "all.lbph", database_url=database_url)
    clock(6 * 3600)
    lbph("import", "all.lbph", "--collection", "later", database_url=database_url)
    assert facts(door.using("later"), "has_face", outcome="no_match") == [(False,), (False,)]
    door.change_collection(CollectionChange(history_days=0))
    assert "5 events were left out" in lbph("import", "all.lbph", database_url=database_url).out


def test_events_of_one_microsecond_are_all_kept(door, database_url, lbph, monkeypatch):
    instant = events.now()
    monkeypatch.setattr(events, "now", lambda: instant)
    show(door, 0)
    show(door, 1)
    lbph("export", "all.lbph", database_url=database_url)
    door.erase_collection(confirm="default")
    for _ in range(2):
        lbph("import", "all.lbph", database_url=database_url)
        assert sorted(facts(door, "person_id", action="identify")) == [("ann",), ("bob",)]


def test_imports_without_a_history_are_enrolments(start, lbph):
    client = client_of(start(profile="classic"))
    client.change_collection(CollectionChange(history_days=3))
    assert (
        lbph(
            "import", Path(__file__).parents[2] / "transfer/version-1.lbph", "--collection", "default"
        ).status
        == 0
    )
    assert client.collection().history_days == 3
    Path("photos").mkdir()
    Path("photos/cy.png").write_bytes(picture(40))
    assert lbph("import", "photos", "--cropped", "--force").status == 0
    everybody = [("enroll", person.person_id, "command line") for person in client.people()]
    assert facts(client, "action", "person_id", "source") == everybody and len(everybody) > 1


def test_a_persons_zip_holds_their_events_and_no_face_that_may_be_anothers(door, missed):
    theirs = [event.model_dump(mode="json") for event in door.events(person_id="ann", sort="oldest")]
    archive = zipfile.ZipFile(io.BytesIO(door.export_person("ann")))
    assert json.loads(archive.read("events.json")) == theirs and len(theirs) == 2
    assert door.event_face(missed) not in map(archive.read, archive.namelist())


def test_a_damaged_crop_of_a_near_miss_stops_no_backup(door, missed, http, database_url, lbph):
    run_sql(http, "UPDATE event_faces SET framing = '{}'")
    assert "5 events" in lbph("export", "all.lbph", database_url=database_url).out
