"""An import never guesses who somebody is."""

import re

import pytest

from harness.data import photos_by_person
from tests.calls import everyone, identify, ok
from tests.pictures import picture
from tests.transfer.test_folder_import import counts, folder_of
from tests.transfer.test_roster import saved


def records(http):
    return {who["person_id"]: (who["metadata"], who["sample_count"]) for who in everyone(http)}


@pytest.fixture
def load(database_url, http, lbph):
    """Import these rows of id, name and photo. Ann and Bob are enrolled already."""
    files = {"ann.png": picture(0), "ann2.png": picture(0, 1), "bob.png": picture(1), "junk.png": b"junk"}
    folder = folder_of(files | {"cy.png": picture(2), "di.png": picture(3)})

    def run(*rows, options=()):
        roster = saved([["id", "name", "photo"], *rows])
        return lbph("import", folder, "--cropped", "--roster", roster, *options, database_url=database_url)

    assert run([1, "Ann", "ann.png"], [2, "Bob", "bob.png"]).status == 0
    return run


def test_a_row_is_stored_whole_or_not_at_all(http, load):
    before = records(http)
    for photos in (
        ["cy"],
        ["junk"],
        ["lost"],
        [""],
        ["ann", "cy"],
        ["ann2", "junk"],
        ["ann2", "lost"],
        ["ann2", ""],
    ):
        assert load(*([1, "Cy", photo] for photo in photos)).status == 1
        assert records(http) == before, photos
    done = load([3, "Cy", "cy"], [3, "Cy", "junk"], [4, "Di", "di"])
    assert (done.status, counts(http)) == (1, {"1": 1, "2": 1, "4": 1})
    assert "Nothing is stored or changed for '3'" in done.out
    assert load([1, "Ann Lee", "ann2"], [5, "Ed", ""]).status == 0
    assert records(http)["1"] == ({"name": "Ann Lee"}, 2)


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_swapped_photos_are_a_conflict_and_no_rename(http, load, options):
    before = records(http)
    for rows in (
        ([1, "Ann", "bob"], [2, "Bob", "ann"]),
        ([1, "Bob", "bob"],),
        ([3, "Bob", "bob"], [2, "Bob", "junk"]),
    ):
        done = load(*rows, options=options)
        assert (done.status, records(http)) == (1, before)
        assert f"A photo of '{rows[0][0]}' is enrolled as '2'" in done.out
    for person_id in "12":
        ok(http.delete(f"/people/{person_id}"), 204)
    assert load([1, "Ann", "bob"], [2, "Bob", "ann"]).status == 0
    assert identify(http, 0)["person_id"] == "2"


def test_photos_swapped_between_folders_are_a_conflict(lbph):
    files = {"ann/1.png": picture(0), "bob/1.png": picture(1)}
    assert lbph("import", folder_of(files), "--cropped", profile="classic").status == 0
    done = lbph("import", folder_of(dict(zip(files, reversed(files.values()), strict=True))), "--cropped")
    assert (done.status, "A photo of 'ann' is enrolled as 'bob'" in done.out) == (1, True)


@pytest.mark.parametrize("name", ["Leaver", "New hire"])
def test_ids_that_pass_to_new_hires_take_no_strangers_photo(start, lbph, name):
    faces = [paths[0].read_bytes() for paths in photos_by_person("caltech").values() if len(paths) > 4]

    def load(name, photos, *options):
        folder = folder_of({f"{n}.jpg": photo for n, photo in enumerate(photos)})
        roster = saved([["id", "name"], *([n, name] for n in range(len(photos)))])
        return lbph("import", folder, "--roster", roster, *options)

    # Two of these people look alike enough to be taken for duplicates.
    assert load("Leaver", faces[:9], "--force").status == 0
    assert load(name, faces[9:]).status == 1
    assert list(records(start()).values()) == [({"name": "Leaver"}, 1)] * 9


@pytest.mark.parametrize(
    "layout", ["{name}.{id}.{n}", "{name}.5.{id}.{n}", "{id}.{n}", "all/{name}.{id}.{n}"]
)
@pytest.mark.parametrize("roster", [[], ["--roster", "staff.csv"]])
def test_dotted_names_stop_the_import_with_the_pattern_that_fits(start, lbph, layout, roster):
    people = {101: "Ann", 102: "Bob"}
    saved([["Id", "Name"], *people.items()])
    files = {
        layout.format(name=name, id=number, n=n) + ".png": picture(number, n)
        for number, name in people.items()
        for n in (1, 2)
    }
    command, http = ("import", folder_of(files), "--cropped", *roster), start(profile="classic")
    stopped = lbph(*command)
    assert (stopped.status, counts(http)) == (1, {})
    assert lbph(*command, "--pattern", re.findall("--pattern '(.+?)'", stopped.err)[0]).status == 0
    assert counts(http) == {"101": 2, "102": 2}


def test_dates_in_a_persons_folder_stop_nothing(start, lbph):
    files = {"ann/photo.2024.01.05.png": picture(0), "ann/photo.2024.02.06.png": picture(0, 1)}
    assert lbph("import", folder_of(files), "--cropped", profile="classic").status == 0
    assert counts(start()) == {"ann": 2}
