"""A classic collection keeps one kind of crop, whatever is erased, rebuilt, restored or upgraded."""

from pathlib import Path

import pytest

from app.storage import collections, tables
from harness.data import photos_by_person
from harness.pictures import encode, read
from tests.calls import ok, send
from tests.services.test_people import service_of

DEFAULT = "/collections/default"


@pytest.fixture(scope="module")
def photos():
    return [encode(read(paths[0]).grey()) for paths in list(photos_by_person("caltech").values())[2:4]]


def crop_of(http, photo):
    Path("photo").write_bytes(photo)
    x, y, width, height = ok(send(http, "/detect", photo))["faces"][0]["box"].values()
    return encode(read(Path("photo")).grey()[y : y + height, x : x + width].copy())


def fill(http, photos, order=(True, False)):
    """Enrol one person by photo and one by crop, in this order. Return the crop."""
    crop = crop_of(http, photos[1])
    for detect in order:
        image, name = (photos[0], "photo") if detect else (crop, "crop")
        ok(send(http, "/enroll", image, person_id=name, detect=detect, force=True), 201)
    return crop


def distance(http, image, person_id, detect):
    return ok(send(http, "/verify", image, person_id=person_id, detect=detect))["distance"]


def kind(http):
    with service_of(http).database.connect() as tx:
        return collections.find(tx, "default").crop_kind


@pytest.mark.parametrize("keep_faces", [True, False])
def test_the_kind_outlives_the_first_sample_and_a_restore(start, database_url, lbph, photos, keep_faces):
    http = start(database_url=database_url, profile="classic", keep_faces=keep_faces)
    crop = fill(http, photos)
    http.delete("/people/photo")
    assert distance(http, crop, "crop", detect=False) == 0
    assert lbph("export", "all.lbph", database_url=database_url).status == 0
    assert lbph("import", "all.lbph", database_url="sqlite:///copy.db").status == 0
    assert distance(start(database_url="sqlite:///copy.db"), crop, "crop", detect=False) == 0


@pytest.mark.classic
def test_an_emptied_collection_takes_a_new_kind(http, photos):
    fill(http, photos, order=[True])
    http.delete("/people/photo")
    fill(http, photos, order=[False, True])
    assert kind(http) == "ready_made"


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_a_rebuild_from_robust_leaves_one_kind(start, database_url, lbph, photos, order):
    http = start(database_url=database_url)
    fill(http, photos, order)
    threshold = ok(http.patch(DEFAULT, json={"profile": "classic"}))["verify_threshold"]
    lbph("export", "all.lbph", database_url=database_url)
    lbph("import", "all.lbph", database_url="sqlite:///copy.db")
    for server in (http, start(database_url="sqlite:///copy.db")):
        for photo, name in zip(photos, ("photo", "crop"), strict=True):
            assert distance(server, photo, name, detect=True) < threshold
        assert kind(server) == "detected"


@pytest.mark.parametrize("keep_faces", [True, False])
def test_a_restore_never_mixes_kinds(start, lbph, photos, keep_faces):
    source = start(database_url="sqlite:///source.db", profile="classic", keep_faces=keep_faces)
    fill(source, photos, order=[False])
    lbph("export", "crops.lbph", database_url="sqlite:///source.db")
    http = start(profile="classic")
    fill(http, photos, order=[True])
    done = lbph("import", "crops.lbph")
    if keep_faces:
        assert ok(send(http, "/identify", photos[1]))["person_id"] == "crop"
    else:
        assert (done.status, ok(http.get(DEFAULT))["person_count"]) == (1, 1)


@pytest.mark.parametrize("keep_faces", [True, False])
@pytest.mark.parametrize("first", [True, False])
def test_older_databases_and_exports_get_their_kind(start, database_url, lbph, photos, first, keep_faces):
    http = start(database_url=database_url, profile="classic", keep_faces=keep_faces)
    fill(http, photos, order=(first, not first))
    with service_of(http).database.write() as tx:
        tx.exec_driver_sql("UPDATE templates SET framing = NULL WHERE face IS NULL")
        columns = tables.collections.c.keys()
        for column in columns[columns.index("crop_kind") :]:
            tx.exec_driver_sql(f"ALTER TABLE collections DROP COLUMN {column}")
        tx.exec_driver_sql("ALTER TABLE events DROP COLUMN reason")
        tx.exec_driver_sql("UPDATE alembic_version SET version_num = '0002'")
    assert lbph("export", "old.lbph", database_url=database_url).status == 0
    assert lbph("import", "old.lbph", database_url="sqlite:///copy.db").status == 0
    for url in (database_url, "sqlite:///copy.db"):
        assert kind(start(database_url=url)) == ("detected" if first else "ready_made")


def test_a_face_found_at_the_corner_is_no_ready_made_crop(start, photos):
    http = start(profile="classic", keep_faces=False)
    x, y, side, _ = ok(send(http, "/detect", photos[0]))["faces"][0]["box"].values()
    Path("photo").write_bytes(photos[0])
    cornered = encode(read(Path("photo")).grey()[y + side // 20 :, x + side // 20 :].copy())
    [sample] = ok(send(http, "/enroll", cornered, person_id="ann", force=True), 201)["samples"]
    assert (sample["box"]["x"], sample["box"]["y"], kind(http)) == (0, 0, "detected")
