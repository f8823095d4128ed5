import io
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from app.client import ApiError, Client
from app.schemas.collections import CollectionChange
from app.schemas.common import Box
from app.schemas.people import PersonChange
from harness.data import ROOT
from tests.calls import ODD_IDS
from tests.console.photos import photo
from tests.pictures import picture, texture


def refusal(call, *arguments, **options):
    with pytest.raises(ApiError) as raised:
        call(*arguments, **options)
    return raised.value


def test_the_main_job_from_paths_bytes_and_files(client, tmp_path):
    path = tmp_path / "ann.png"
    path.write_bytes(picture(1, 0))
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    images = (path, str(path), bytearray(picture(1, 1)), io.BytesIO(picture(1, 2)))
    enrolment = client.enroll("ann", *images, detect=False, metadata={"team": "é"}, expires_at=tomorrow)
    assert [sample.created for sample in enrolment.samples] == [True, False, True, True]
    assert client.person("ann").expires_at == tomorrow

    found = client.identify(picture(1, 9), detect=False, top_k=1)
    assert (found.person_id, found.metadata) == ("ann", {"team": "é"})
    assert not client.identify(picture(1, 9), detect=False, threshold=0).match
    assert client.verify("ann", picture(1, 9), detect=False).match
    assert not client.compare(picture(1), picture(2), detect=False).match
    why = client.explain("ann", picture(2), detect=False)
    assert np.sum(why.shares) == pytest.approx(why.distance, rel=1e-4)
    with pytest.raises(TypeError, match="Encode a frame"):
        client.identify(texture(1))


def test_a_refusal_carries_what_the_next_call_needs(client):
    error = refusal(client.enroll, 7, photo(0, 1))
    assert (error.code, error.status) == ("multiple_faces", 422)
    assert str(error).startswith("multiple_faces: ")
    box = error.problem.boxes[1]
    assert isinstance(client.enroll(7, photo(0, 1), box=box).samples[0].box, Box)
    assert len(client.detect(photo(0, 1), box=(box.x, box.y, box.width, box.height)).faces) == 1
    assert client.person(7).person_id == "7"
    assert "treshold" in refusal(client.identify, photo(0), treshold=1).problem.detail


def test_any_id_is_listed_read_renamed_and_erased(client):
    ids = [*ODD_IDS, "50%41", "50A", "b", "%2e%2e", "...", "..%2Fcollections", 'a"b\\']
    for number, person_id in enumerate(ids):
        client.enroll(person_id, picture(number), detect=False, force=True)
    assert [person.person_id for person in client.people(page_size=4)] == ids
    assert [person.person_id for person in client.people("50%")] == ["50%", "50%41"]
    for person_id in ids:
        assert client.person(person_id).person_id == person_id
        client.change_person(person_id, PersonChange(person_id=f"{person_id}/2"))
        client.erase_person(f"{person_id}/2")
    assert list(client.people()) == []


def test_samples_collections_and_reports(client):
    client.enroll("ann", picture(1, 0), picture(1, 1), detect=False, metadata={"a": 1})
    client.enroll("anne", picture(1, 2), detect=False, force=True)
    assert client.change_person("ann", PersonChange(metadata=None)).metadata == {}
    assert client.calibrate().genuine_pairs == 1
    assert [pair.person_id for pair in client.audit().duplicates] == ["anne"]
    sample_id = client.person("ann").face_sample_id
    assert client.sample_face(sample_id).startswith(b"\x89PNG")
    client.erase_sample(sample_id)
    assert client.collection().sample_count == 2

    changed = client.change_collection(CollectionChange(threshold=30))
    assert (changed.profile, changed.threshold) == ("classic", 30)
    assert client.change_collection(CollectionChange(threshold=None)).threshold is None
    other = client.using(client.create_collection("other").name)
    assert (other.collection().person_count, client.collection().person_count) == (0, 2)
    assert refusal(client.erase_collection).code == "not_empty"
    client.erase_collection(confirm=client.collection_name)
    assert client.collection_name not in [collection.name for collection in client.collections()]


def test_the_key(server, client):
    assert client.info().caller.role == "admin"
    with Client(server.url + "/", "wrong") as stranger:
        assert refusal(stranger.info).code == "unauthenticated"


def test_it_imports_nothing_heavy():
    heavy = {"cv2", "numba", "numpy", "fastapi", "sqlalchemy", "PIL", "dotenv"}
    check = f"import sys, app.client; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)
