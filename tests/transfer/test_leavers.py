"""A roster's `active` column, and `--suspend-missing`."""

import sqlite3
from contextlib import closing

import pytest

from tests.calls import everyone, identify, ok
from tests.pictures import picture
from tests.services.test_people import sqlite_bytes
from tests.transfer.test_folder_import import counts, folder_of
from tests.transfer.test_roster import saved

ANN, BOB, CY = [1, "Ann", "ann"], [2, "Bob", "bob"], [3, "Cy", "cy"]


def active(http):
    return [person["person_id"] for person in everyone(http) if person["active"]]


@pytest.fixture
def load(database_url, http, lbph):
    """Import rows of id, name, photo and active. Ann and Bob are enrolled, and Cy is as a leaver."""
    faces = {"ann": (0, 0), "bob": (1, 0), "cy": (2, 0), "cy2": (2, 1), "di": (3, 0)}
    folder = folder_of({f"{name}.png": picture(*face) for name, face in faces.items()})

    def run(*rows, options=()):
        roster = saved([["ID", "Name", "Photo", "Active"], *rows])
        return lbph("import", folder, "--cropped", "--roster", roster, *options, database_url=database_url)

    assert run([*ANN, "Yes"], [*BOB, ""], [*CY, "FALSE"]).status == 0
    assert (active(http), len(everyone(http))) == (["1", "2"], 3)
    return run


def test_the_column_suspends_and_restores_and_an_empty_cell_does_neither(http, load):
    done = load([*ANN, "no"], [*BOB, ""], [*CY, ""])
    assert (done.status, active(http), identify(http, 0)["match"]) == (0, ["2"], False)
    assert "Suspending 1 people whose rows are not active." in done.out
    done = load([1, "Ann", "", "1"], [3, "Cy", "cy", "y"], [3, "Cy", "cy2", "y"])
    assert (done.status, active(http), counts(http)["3"]) == (0, ["1", "2", "3"], 2)
    assert "Restored 2 people" in done.out
    assert identify(http, 0)["metadata"] == {"Name": "Ann"}


def test_a_refused_row_still_suspends_but_never_restores(http, load):
    for row in ([3, "Di", "di", "yes"], [3, "Di", "", "yes"], [3, "Cy", "lost", "yes"], [*CY, "maybe"]):
        assert (load(row).status, active(http)) == (1, ["1", "2"]), row
    assert (load([*CY, "yes"], [*CY, "no"]).status, active(http)) == (1, ["1", "2"])
    assert (load([1, "Ann", "lost", "no"]).status, active(http)) == (1, ["2"])


def test_those_without_a_row_are_suspended_only_when_asked(http, load, lbph):
    ok(http.patch("/people/1", json={"person_id": "renamed"}))
    assert (load(ANN).status, active(http)) == (0, ["renamed", "2"])
    assert "Would suspend 1 people with no row." in load(ANN, options=["--suspend-missing", "--dry-run"]).out
    assert load(ANN, ["#REF!", "Bob", "bob"], options=["--suspend-missing"]).status == 1
    assert "need --roster" in lbph("import", "photos", "--suspend-missing").err
    assert active(http) == ["renamed", "2"]
    done = load(ANN, options=["--suspend-missing"])
    assert (done.status, active(http)) == (0, ["renamed"])
    assert "Suspending 1 people with no row." in done.out


def test_what_a_roster_replaces_is_wiped_while_a_server_holds_the_file(lbph):
    folder = folder_of({"ann.png": picture(0, 0)})

    def load(name):
        roster = saved([["ID", "Name", "Photo"], [1, name, "ann"]])
        assert lbph("import", folder, "--cropped", "--force", "--roster", roster).status == 0

    load("Ann Formerly")
    with closing(sqlite3.connect("lbph.db")) as server:
        server.execute("SELECT 1 FROM people").fetchall()
        load("Ann")
        assert b"Formerly" not in sqlite_bytes()
