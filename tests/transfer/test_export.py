"""Backups: `lbph export`, and `lbph import` of its file."""

import codecs
import shlex
import stat
import subprocess
from pathlib import Path

import pytest

from harness.data import ROOT
from harness.databases import fresh_database
from harness.servers import LBPH, environment
from tests.calls import ODD_IDS, enrol, everyone, identify, ok, person_path

OTHER = "sqlite:///other.db"


@pytest.fixture
def source(start, lbph):
    """Ann and Bob, on SQLite and in backup.lbph."""
    http = start()
    enrol(http, "ann", 0, photos=(0, 1), force=True)
    enrol(http, "bob", 1, force=True)
    assert lbph("export", "backup.lbph").status == 0
    return http


def everything(http):
    replies = [ok(http.get("/collections"))]
    for name in ("default", "kiosk"):
        for person in everyone(http, collection=name):
            replies.append(ok(http.get(person_path(person["person_id"]), params={"collection": name})))
            replies.append(http.get(f"/samples/{person['face_sample_id']}/face?collection={name}").content)
        replies += [identify(http, number, collection=name) for number in range(3)]
        replies.append(ok(http.post(f"/collections/{name}/calibrate")))
    return replies


def test_a_move_between_databases_gives_identical_replies(database_url, start, lbph, tmp_path):
    http = start(database_url=database_url)
    kiosk = {"name": "kiosk", "profile": "classic", "radius": 2, "threshold": 40, "verify_target": 0.01}
    ok(http.post("/collections", json=kiosk), 201)
    for photo in range(2):
        for number, person_id in enumerate(ODD_IDS):
            fields = {
                "metadata": '{"z": 1.0, "é": [null, 36893488147419103233]}',
                "expires_at": "2999-01-01T00:00Z",
            }
            enrol(http, person_id, number, [photo], force=True, **fields)
            enrol(http, person_id, number, [photo], force=True, collection="kiosk")
    ok(http.delete(person_path(ODD_IDS[1])), 204)
    assert lbph("export", "backup.lbph", database_url=database_url).status == 0
    assert stat.S_IMODE(Path("backup.lbph").stat().st_mode) == 0o600

    with fresh_database("postgresql" if "sqlite" in database_url else "sqlite", tmp_path) as url:
        moved = start(database_url=url)
        assert lbph("import", "backup.lbph", database_url=url).status == 0
        assert everything(moved) == everything(http)
        for person in everyone(moved):
            ok(moved.delete(person_path(person["person_id"])), 204)


def test_a_damaged_export_is_refused_and_changes_nothing(source, database_url, start, lbph):
    whole = Path("backup.lbph").read_bytes()
    lines = whole.splitlines(keepends=True)
    target = start(database_url=database_url, profile="classic")
    before = ok(target.get("/collections"))
    for damaged in (
        whole[:30],
        whole[:-5],
        whole[:9000],
        b"".join(lines[:-1]),
        whole.replace(b"ann", b"amy"),
        whole * 2,
    ):
        Path("damaged.lbph").write_bytes(damaged)
        result = lbph("import", "damaged.lbph", database_url=database_url)
        assert (result.status, "truncated or damaged" in result.err) == (1, True)
        assert ok(target.get("/collections")) == before
    Path("newer.lbph").write_bytes(whole.replace(b'"version":3', b'"version":4'))
    assert "format version 4" in lbph("import", "newer.lbph").err


def test_an_export_saved_again_on_windows_still_restores(source, lbph):
    Path("windows.txt").write_bytes(
        codecs.BOM_UTF8 + Path("backup.lbph").read_bytes().replace(b"\n", b"\r\n") + b"\r\n"
    )
    assert "Added 2 people and 3 samples" in lbph("import", "windows.txt", database_url=OTHER).out


def test_a_restore_adds_what_is_missing_and_never_merges(source, lbph):
    assert "0 samples; 3 already present" in lbph("import", "backup.lbph").out
    ok(source.delete("/people/ann"), 204)
    assert "Added 1 people and 2 samples" in lbph("import", "backup.lbph").out
    ok(source.delete("/people/ann"), 204)
    enrol(source, "bob", 1, [5], force=True)
    assert "'bob' already holds other samples" in lbph("import", "backup.lbph").err
    assert [person["person_id"] for person in everyone(source)] == ["bob"]
    assert lbph("import", "backup.lbph", "--collection", "copy").status == 0
    assert len(everyone(source, collection="copy")) == 2


def test_a_restore_never_mixes_profiles(source, start, lbph):
    enrol(start(database_url=OTHER, profile="classic"), "cy", 2)
    assert "another profile" in lbph("import", "backup.lbph", database_url=OTHER).err


def test_a_failed_export_spares_what_is_there(source, lbph):
    before = Path("backup.lbph").read_bytes()
    assert "not classic" in lbph("export", "backup.lbph", "--format", "opencv").err
    assert "database itself" in lbph("export", "lbph.db").err
    assert "no such database" in lbph("export", "backup.lbph", database_url="sqlite:///elsewhere.db").err
    assert Path("backup.lbph").read_bytes() == before
    assert not list(Path().glob("*unfinished*"))


def test_a_version_1_export_still_restores(start, lbph):
    """The file holds made-up people, and is never made anew."""
    assert lbph("import", ROOT / "tests" / "transfer" / "version-1.lbph").status == 0
    http = start()
    for name in ("default", "kiosk"):
        found = identify(http, 0, photo=0, collection=name)
        assert (found["person_id"], found["metadata"], found["distance"]) == ("José", {"desk": 7}, 0)


def test_a_restore_keeps_liveness_on_and_the_settings_that_its_file_lacks(source, start, lbph):
    chosen = {"require_liveness": True, "timezone": "Asia/Tokyo", "visit_gap_seconds": 5}
    http = start(database_url=OTHER)
    ok(http.patch("/collections/default", json=chosen))
    assert lbph("import", ROOT / "tests" / "transfer" / "version-1.lbph", database_url=OTHER).status == 0
    assert ok(http.get("/collections/default")).items() >= chosen.items()

    ok(http.post("/collections", json={"name": "door", **chosen}), 201)
    assert lbph("import", "backup.lbph", "--collection", "door", database_url=OTHER).status == 0
    assert [ok(http.get("/collections/door"))[name] for name in chosen] == [True, "UTC", 60]


@pytest.mark.parametrize("file_format", ["lbph", "opencv"])
def test_an_export_that_runs_out_of_space_fails_and_spares_the_last(start, file_format):
    enrol(start(profile="classic"), "ann", 0, photos=range(20))
    Path("last").write_text("whole")
    command = shlex.join([*LBPH, "export", "last", "--format", file_format])
    done = subprocess.run(["sh", "-c", f"ulimit -f 400; {command}"], env=environment({}), capture_output=True)
    assert (done.returncode, Path("last").read_text()) == (1, "whole")
    assert b"Traceback" not in done.stderr
