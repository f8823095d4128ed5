"""Collections and thresholds when the release, the weights or the profile changes."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from app.errors import Refusal
from app.lbph.robust.profile import RobustProfile
from app.storage import collections, people
from tests.calls import enrol, everyone, identify, ok, refused, send
from tests.pictures import picture

OTHER = "sqlite:///other.db"


@pytest.fixture
def release(monkeypatch):
    """Inside its block, the code stands for another release, whose robust weights give other vectors."""

    @contextmanager
    def other(version=None, robust="robust-0-other"):
        histograms = RobustProfile.histograms
        with monkeypatch.context() as patch:
            if version:
                patch.setattr("app.services.releases.__version__", version)
            patch.setattr(RobustProfile, "version", robust)
            patch.setattr(RobustProfile, "histograms", lambda self, face: histograms(self, face[::-1].copy()))
            yield

    return other


def in_force(http):
    found = ok(http.get("/collections/default"))
    return found["identify_threshold"], found["verify_threshold"]


def stored_row(http):
    with http.app.state.runtime.service.database.connect() as tx:
        return collections.find(tx, "default")


def test_a_newer_release_rebuilds_and_the_older_one_says_so(database_url, start, release):
    with release("0.0.9", "robust-999-other"):
        older = start(database_url=database_url)
        enrol(older, "ann", 0, force=True)
    assert identify(start(database_url=database_url), 0, photo=0)["distance"] == 0
    with release("0.0.9", "robust-999-other"):
        for reply in (
            send(older, "/identify", picture(0), detect=False),
            send(older, "/enroll", picture(1), person_id="bob", detect=False),
            older.patch("/collections/default", json={"profile": "classic"}),
        ):
            assert "a newer release" in refused(reply, 503, "release_mismatch")["detail"]


@pytest.mark.parametrize("newer", [("10.0.0", "robust-0-other"), (None, "robust-999-other")])
def test_an_older_release_never_rebuilds_a_newer_ones_samples(start, lbph, release, newer):
    with release(*newer):
        http = start()
        enrol(http, "ann", 0, force=True)
        before = stored_row(http)
    with pytest.raises(Refusal, match="a newer release"):
        start()
    assert "a newer release" in lbph("migrate").err
    assert lbph("export", "backup.lbph").status == 0
    assert "a newer release" in lbph("import", "backup.lbph").err
    assert stored_row(http) == before
    # This is the way back to the older release.
    assert lbph("import", "backup.lbph", database_url=OTHER).status == 0
    assert identify(start(database_url=OTHER), 0, photo=0)["distance"] == 0


def test_an_export_writes_nothing_and_leaves_out_the_expired(database_url, start, lbph, release):
    with release():
        http = start(database_url=database_url)
        http.app.state.runtime._housekeeper.stop()
        enrol(http, "ann", 0, force=True)
        enrol(http, "bob", 1, force=True)
    with http.app.state.runtime.service.database.write() as tx:
        key = people.key_of(tx, stored_row(http).key, "bob")
        people.change(tx, key, expires_at=datetime.now(UTC) - timedelta(seconds=1))
    before = stored_row(http)
    exported = lbph("export", "backup.lbph", database_url=database_url, threshold=0.3)
    assert ("Wrote 1 people and 1 samples" in exported.out, stored_row(http)) == (True, before)
    assert "no collection" in lbph("export", "x.lbph", "--collection", "x", database_url=database_url).err
    lbph("import", "backup.lbph", database_url=OTHER)
    restored = start(database_url=OTHER)
    assert [person["person_id"] for person in everyone(restored)] == ["ann"]
    assert identify(restored, 0, photo=0)["distance"] == 0


@pytest.mark.parametrize("value", [1.0, 60.0])
def test_a_lapsed_setting_stays_lapsed(database_url, start, lbph, value):
    metric = "euclidean" if value == 1 else "chi_square"
    http = start(database_url=database_url, profile="classic", metric=metric, threshold=value)
    enrol(http, "ann", 0)
    assert in_force(http) == (value, value)
    http = start(database_url=database_url, threshold=value)
    ok(http.patch("/collections/default", json={"profile": "robust"}))
    automatic = in_force(http)
    assert max(automatic) < value
    # Neither a start without it nor one with another value makes the old value new again.
    assert in_force(start(database_url=database_url)) == automatic
    assert in_force(start(database_url=database_url, threshold=0.9)) == (0.9, 0.9)
    assert in_force(start(database_url=database_url, threshold=value)) == automatic
    assert "chosen for another profile" in lbph("migrate", database_url=database_url, threshold=value).err


@pytest.mark.parametrize("way", ["stored", "setting"])
@pytest.mark.parametrize("value", [0.01, 1.5])
def test_a_threshold_from_other_weights_can_only_tighten(start, lbph, release, way, value):
    settings = {"threshold": value} if way == "setting" else {}
    with release():
        http = start(**settings)
        enrol(http, "ann", 0, force=True)
        if way == "stored":
            ok(http.patch("/collections/default", json={"threshold": value}))
        assert in_force(http) == (value, value)
        lbph("export", "backup.lbph")
    lbph("migrate")
    lbph("import", "backup.lbph", database_url=OTHER, **settings)
    assert "chosen for other weights" in lbph("migrate", **settings).err
    for http in (start(**settings), start(database_url=OTHER, **settings)):
        capped = in_force(http)
        ok(http.patch("/collections/default", json={"verify_target": 0.001}))
        assert in_force(http)[0] == capped[0]
        assert capped == (value, value) if value < 1 else max(capped) < 1
        ok(http.patch("/collections/default", json={"threshold": value}))
        assert in_force(http) == (value, value)
