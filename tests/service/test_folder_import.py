"""`lbph import` of a folder of photos."""

import unicodedata
from pathlib import Path

from app.transfer import folder_import
from tests.calls import everyone, identify
from tests.pictures import picture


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
    store = folder_import.store

    def interrupted(tx, collection, options, *rest):
        store(tx, collection, options, *rest)
        if options.person_id == "p2":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(folder_import, "store", interrupted)
        assert lbph("import", folder, "--cropped", profile="classic").status != 0
    assert "Stored 4 photos; 4 already present" in lbph("import", folder, "--cropped").out
    assert counts(start()) == {f"p{person}": 2 for person in range(4)}


def test_one_face_under_two_ids_is_caught_within_one_commit(lbph):
    files = {f"p{person:02}.png": picture(person) for person in range(60)} | {"p55 again.png": picture(55, 1)}
    printed = lbph("import", folder_of(files), "--cropped", profile="classic").out
    assert "Skipped p55.png: face_already_enrolled" in printed
    assert "Stored 60 photos" in printed


def test_importing_nothing_is_a_failure(lbph):
    assert lbph("import", folder_of({".DS_Store": b""})).status == 1
    assert lbph("import", folder_of({"ann.jpg": b"junk"})).status == 1
