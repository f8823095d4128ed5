"""One damaged row is reported by its id, and takes nothing else with it."""

from pathlib import Path

import pytest
from sqlalchemy import text

from app.lbph.robust.profile import RobustProfile
from tests.calls import enrol, everyone, identify, ok, refused

THEIRS = "WHERE sample_key = (SELECT key FROM samples WHERE sample_id = :sample)"


def run_sql(http, statement, **values):
    with http.app.state.runtime.service.database.write() as tx:
        tx.execute(text(statement), values)


def fill(http):
    """Enrol three people, and return the id of the second one's sample."""
    return [enrol(http, f"p{number}", number, force=True)["samples"][0]["sample_id"] for number in range(3)][
        1
    ]


def searched(http):
    return sorted(found["person_id"] for found in identify(http, 0, top_k=5)["candidates"])


@pytest.mark.parametrize("damage", ["UPDATE templates SET vector = :junk", "DELETE FROM templates"])
def test_a_damaged_vector_does_not_stop_the_start(database_url, start, capsys, damage):
    sample = fill(http := start(database_url=database_url))
    run_sql(http, f"{damage} {THEIRS}", sample=sample, junk=b"junk")
    capsys.readouterr()
    http = start(database_url=database_url)
    assert sample in capsys.readouterr().err
    assert searched(http) == ["p0", "p2"]
    ok(http.delete(f"/samples/{sample}"), 204)
    enrol(http, "p1", 1, force=True)
    assert searched(http) == ["p0", "p1", "p2"]


@pytest.mark.parametrize(
    "damage", ["face = substr(face, 1, 200)", "face = NULL", "framing = '{\"box'", "framing = '{\"box\": 1}'"]
)
def test_a_damaged_crop_stops_no_rebuild_and_no_backup(start, lbph, monkeypatch, damage):
    with monkeypatch.context() as older:
        older.setattr(RobustProfile, "version", "robust-0-other")
        sample = fill(http := start())
        run_sql(http, f"UPDATE templates SET {damage} {THEIRS}", sample=sample)
    exported = lbph("export", "backup.lbph")
    imported = lbph("import", "backup.lbph", "--collection", "copy", database_url="sqlite:///other.db")
    assert (sample in exported.err + imported.err, "3 people and 2 samples" in imported.out) == (True, True)

    migrated = lbph("migrate")
    assert (migrated.status, sample in migrated.err) == (0, True)
    # Its vector is from other weights, so it must not be searched.
    http = start()
    assert searched(http) == ["p0", "p2"]
    ok(http.patch("/collections/default", json={"profile": "classic"}))
    assert searched(http) == ["p0", "p2"]
    assert "2 samples" in lbph("export", "model.yml", "--format", "opencv").out


def test_damaged_metadata_hides_nobody(http, capsys):
    fill(http)
    run_sql(http, "UPDATE people SET metadata = '{\"desk' WHERE person_id = 'p1'")
    assert (len(everyone(http)), identify(http, 1)["person_id"]) == (3, "p1")
    assert "metadata is damaged" in capsys.readouterr().err
    assert ok(http.patch("/people/p1", json={"metadata": {"desk": 1}}))["metadata"] == {"desk": 1}


def test_a_collection_with_damaged_options_spares_the_others(start):
    fill(http := start(profile="classic"))
    ok(http.post("/collections", json={"name": "kiosk"}), 201)
    run_sql(http, "UPDATE collections SET options = '{' WHERE name = 'kiosk'")
    http = start()
    assert identify(http, 1)["person_id"] == "p1"
    assert "kiosk are damaged" in refused(http.get("/collections/kiosk"), 500, "internal_error")["detail"]
    ok(http.delete("/collections/kiosk"), 204)


@pytest.mark.parametrize("junk", ["", "2020-xx", "junk", 7])
def test_a_damaged_time_hides_nobody_and_erases_nobody(start, lbph, capsys, junk):
    fill(http := start(profile="classic"))
    run_sql(
        http, "UPDATE people SET created_at = :junk, expires_at = :junk WHERE person_id = 'p1'", junk=junk
    )
    run_sql(http, "UPDATE samples SET created_at = :junk", junk=junk)
    run_sql(http, "UPDATE people SET expires_at = '2021-01-01 00:00:00.000000' WHERE person_id = 'p2'")
    http = start()
    assert searched(http) == [person["person_id"] for person in everyone(http)] == ["p0", "p1"]
    assert ok(http.get("/people/p1"))["samples"][0]["created_at"].startswith("1970")
    assert "time is damaged" in capsys.readouterr().err
    assert "2 people and 2 samples" in lbph("export", "backup.lbph").out


@pytest.mark.parametrize("damage", ["{", "{}", '{"profile": "unheard of"}'])
def test_damaged_options_hide_no_other_collection_and_spare_the_last_backup(start, lbph, damage):
    fill(http := start(profile="classic"))
    ok(http.post("/collections", json={"name": "kiosk"}), 201)
    lbph("export", "backup.lbph")
    backup = Path("backup.lbph").read_bytes()
    run_sql(http, "UPDATE collections SET options = :damage WHERE name = 'kiosk'", damage=damage)
    for options in ([], ["--format", "opencv", "--collection", "kiosk"]):
        stopped = lbph("export", "backup.lbph", *options)
        assert (stopped.status, "kiosk are damaged" in stopped.err) == (1, True)
    assert Path("backup.lbph").read_bytes() == backup
    assert "3 people" in lbph("export", "rest.lbph", "--collection", "default").out
    assert [found["name"] for found in ok(start().get("/collections"))["items"]] == ["default"]
