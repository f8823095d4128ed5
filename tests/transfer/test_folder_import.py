"""`lbph import` of a folder of photos."""

import re
import unicodedata
from pathlib import Path

from app.lbph.robust.profile import RobustProfile
from app.transfer.photos import importing
from harness.data import photos_by_person
from tests.calls import enrol, everyone, identify, ok
from tests.console.photos import photo
from tests.pictures import picture
from tests.upgrade.test_releases import contents


def folder_of(files):
    for name, content in files.items():
        path = Path("photos", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return "photos"


def counts(http, **params):
    return {person["person_id"]: person["sample_count"] for person in everyone(http, **params)}


def test_a_folder_as_people_keep_it_goes_in_beside_a_running_server(database_url, http, lbph):
    folder = folder_of(
        {
            "bob/1.PNG": picture(0),
            "bob/holiday/2.JPG": picture(0, 1),
            "bob/copy.png": picture(0),
            "bob/cut.png": picture(0, 2)[:500],
            "bob/not bob.png": picture(9),
            "bob/._1.PNG": b"resource fork",
            "bob/Thumbs.db": b"junk",
            unicodedata.normalize("NFD", "José/a.png"): picture(1),
            "ann.png": picture(2),
            "ann - Copy (2).png": picture(2, 1),
            "User.7.12.jpg": picture(3),
            "dataset/User.7.13.jpg": picture(3, 1),
            "notes\x1b[2J.txt": b"text",
            ".DS_Store": b"junk",
        }
    )
    Path("photos/bob/loop").symlink_to("..")
    first = lbph("import", folder, "--cropped", database_url=database_url)
    assert (first.status, counts(http)) == (0, {"bob": 2, "José": 1, "ann": 2, "7": 2})
    assert "Skipped bob/cut.png: invalid_image" in first.out
    assert "Skipped bob/not bob.png: face_mismatch" in first.out
    assert "Stored 7 photos; 1 already present; 3 skipped." in first.out
    assert "\x1b" not in first.out
    assert first.err.startswith("Database: ")
    assert identify(http, 3)["person_id"] == "7"
    assert (
        "Stored 0 photos; 8 already present"
        in lbph("import", folder, "--cropped", database_url=database_url).out
    )


def test_a_pattern_reads_other_naming_schemes_into_a_new_collection(start, lbph):
    folder = folder_of({"a_b_01.png": picture(0), "a_b_02.png": picture(0, 1), "stray.png": picture(1)})
    result = lbph("import", folder, "--cropped", "--force", "--pattern", r"(.+)_\d+", "--collection", "staff")
    assert "stray.png" in result.out
    assert counts(start(), collection="staff") == {"a_b": 2}
    assert "needs a group" in lbph("import", folder, "--pattern", "a").err


def test_an_interrupted_import_is_finished_by_a_rerun(start, lbph, monkeypatch):
    folder = folder_of({f"p{person}/{n}.png": picture(person, n) for person in range(4) for n in range(2)})
    store = importing.store

    def interrupted(tx, collection, caller, person_id, *rest):
        store(tx, collection, caller, person_id, *rest)
        if person_id == "p2":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(importing, "store", interrupted)
        assert lbph("import", folder, "--cropped", profile="classic").status != 0
    assert "Stored 4 photos; 4 already present" in lbph("import", folder, "--cropped").out
    assert counts(start()) == {f"p{person}": 2 for person in range(4)}


def test_one_face_under_two_ids_is_caught_within_one_import(lbph):
    files = {f"p{person:02}.png": picture(person) for person in range(60)} | {"p55 again.png": picture(55, 1)}
    printed = lbph("import", folder_of(files), "--cropped", profile="classic").out
    assert "Skipped p55.png: face_already_enrolled" in printed
    assert "Stored 60 photos" in printed


def test_importing_nothing_is_a_failure(lbph):
    assert lbph("import", folder_of({".DS_Store": b""})).status == 1
    assert lbph("import", folder_of({"ann.jpg": b"junk"})).status == 1


def test_a_rerun_after_renames_and_merges_duplicates_nobody(database_url, http, lbph):
    folder = folder_of({f"p{person}/0.png": picture(person) for person in range(3)})
    lbph("import", folder, "--cropped", database_url=database_url)
    lbph("export", "backup.lbph", database_url=database_url)
    ok(http.patch("/people/p0", json={"person_id": "ann"}))
    ok(http.post("/people/p1/merge", json={"from": "p2"}))
    assert "0 people and 0 samples; 3 already" in lbph("import", "backup.lbph", database_url=database_url).out
    folder_of({"p0/new.png": picture(0, 1), "p0/stranger.png": picture(8)})
    folder_of({"cy/own.png": picture(4), "cy/stray.png": picture(1)})
    for force in ([], ["--force"]):
        printed = lbph("import", folder, "--cropped", *force, database_url=database_url).out
        assert "The photos of 'p0' are enrolled as 'ann'" in printed
        assert counts(http) == {"ann": 2, "p1": 2, "cy": 1}


def test_departments_are_not_taken_for_people(start, lbph):
    staff = [paths[0].read_bytes() for paths in list(photos_by_person("london").values())[:10]]
    teams = ["Ops"] * 4 + ["Sales"] * 3 + ["IT"] * 2 + ["Legal"]
    folder_of({f"{team}/{1000 + n}.jpg": staff[n] for n, team in enumerate(teams)})
    folder = folder_of(
        {f"ann/{path.name}": path.read_bytes() for path in photos_by_person("caltech").popitem()[1][:3]}
    )
    refused, http = lbph("import", folder), start()
    assert (refused.status, counts(http)) == (1, {"ann": 3})
    assert "--roster" in refused.err
    [pattern] = re.findall("--pattern '(.+?)'", refused.err)
    assert lbph("import", folder, "--pattern", pattern).status == 0
    assert len(counts(http).keys() & {str(1000 + n) for n in range(10)}) >= 9


def test_a_folder_that_is_added_later_is_judged_beside_those_that_are_stored(start, lbph):
    people = [own[:3] for own in photos_by_person("lfw").values() if len(own) >= 3]
    for added in (range(4), [26]):  # whose photos are unlike enough to pass, alone, for a crowd's
        files = {f"p{n}/IMG_{at}.jpg": path.read_bytes() for n in added for at, path in enumerate(people[n])}
        assert "different people" not in lbph("import", folder_of(files)).out
    assert "p26" in counts(start())


def test_a_dry_run_foretells_an_import_and_changes_nothing(database_url, http, lbph):
    enrol(http, "bob", 1)
    files = {"ann.png": picture(0), "also ann.png": picture(0, 1), "bob.png": picture(1), "cy.png": b"junk"}
    command = ("import", folder_of(files), "--cropped")
    before = contents(database_url)
    foretold = lbph(*command, "--dry-run", database_url=database_url).out
    assert contents(database_url) == before
    line = "Would enrol 'also ann' from also ann.png\n"
    assert line in foretold
    done = lbph(*command, database_url=database_url).out
    assert foretold.replace(line, "").replace("Would store", "Stored") == done


def test_a_dry_run_of_any_kind_makes_no_file(start, lbph):
    enrol(start(profile="classic"), "ann", 0)
    lbph("export", "backup.lbph")
    lbph("export", "model.yml", "--format", "opencv")
    Path("staff.csv").write_text("id,team\nann,lab")
    photos = (folder_of({"ann.png": picture(0)}), "--cropped")
    before = set(Path().rglob("*"))
    for source in (["backup.lbph"], ["model.yml"], photos, [*photos, "--roster", "staff.csv"]):
        result = lbph("import", *source, "--dry-run", database_url="sqlite:///new/new.db", profile="classic")
        assert (result.status, "Would enrol 'ann'" in result.out) == (0, True), result
    assert set(Path().rglob("*")) == before


def test_a_dry_run_rebuilds_only_its_copy_of_an_outdated_collection(lbph, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(RobustProfile, "version", "older-weights")
        assert lbph("import", folder_of({"ann.jpg": photo(0)})).status == 0
    before = contents("sqlite:///lbph.db")
    foretold = lbph("import", folder_of({"bob.jpg": photo(0, brightness=0.9)}), "--dry-run").out
    assert "Skipped bob.jpg: face_already_enrolled" in foretold
    assert contents("sqlite:///lbph.db") == before


def test_the_folders_that_a_disk_keeps_for_itself_are_passed_over(lbph):
    system = {f"{name}/1.png": picture(1) for name in ("lost+found", "System Volume Information")}
    done = lbph("import", folder_of({"ann.png": picture(0)} | system), "--cropped", profile="classic")
    assert "Files: 1. People: 1." in done.err
