"""`lbph import --roster`, and reading rosters as HR saves them."""

import csv
import io
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.errors import Refusal
from app.transfer.listing import list_by_roster
from app.transfer.roster import RosterOptions, read_roster
from tests.calls import everyone, identify, ok
from tests.pictures import picture
from tests.service.test_folder_import import folder_of

STAFF = [
    ["Employee No.", "Name", "Team", "Photo"],
    ["007", "Holm, Søren", "Ops", "a.png"],
    ["7", 'Renée "Ren" Müller', "", "b.png"],
]
READ = [
    ("007", "a.png", {"Name": "Holm, Søren", "Team": "Ops"}),
    ("7", "b.png", {"Name": 'Renée "Ren" Müller', "Team": None}),
]


def saved(rows, separator=",", encoding="utf-8", above=""):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    Path("staff.csv").write_bytes((above + text.getvalue()).encode(encoding))
    return Path("staff.csv")


def rows_of(path, **options):
    return [row[1:] for row in read_roster(path, RosterOptions(**options)).rows]


def listed(rows, files):
    listing = list_by_roster(
        Path(folder_of(dict.fromkeys(files, b""))), None, read_roster(saved(rows), RosterOptions())
    )
    return {
        key: [str(p.relative_to("photos")) for p in who.photos] for key, who in listing.people.items()
    }, listing


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_csv_reads_the_same_however_it_was_saved(separator, encoding):
    untidy = [["", "", "", ""], STAFF[0], [], STAFF[1], STAFF[0], [f" {STAFF[2][0]} ", *STAFF[2][1:], ""], []]
    title = f"sep={separator}\nStaff ID; by team, March\n\n"
    assert rows_of(saved(untidy, separator, encoding, title)) == READ


@given(
    st.lists(st.text("ab,;|\t\"'\n=é", min_size=1).map(lambda text: f"x{text}x"), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_any_cell_comes_back_as_it_was_written(cells, separator):
    path = saved([["id", "note"], *enumerate(cells)], separator)
    assert [metadata["note"] for _, _, metadata in rows_of(path, encoding="utf-8")] == cells


def test_what_a_spreadsheet_does_not_show_is_no_part_of_a_cell():
    path = saved([["id", "name"], ["\u200b1005.0", "Ann\xa0Lee\0"], ["7.0\xa0", "Bob"]])
    assert rows_of(path) == [("1005", "", {"name": "Ann Lee"}), ("7", "", {"name": "Bob"})]


def test_a_workbook_reads_as_it_is_shown():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Staff")
    for row in (
        ["Staff"],
        [],
        ["ID", "Since", "Hours", "Hours", None],
        [7, datetime(2020, 2, 1), 37.5, 8.0, "x"],
        [12],
    ):
        sheet.append(row)
    sheet["A4"].number_format, sheet["A5"].number_format = "00000", '"E"000\\-0'
    book.save("staff.xlsx")
    first, second = rows_of(Path("staff.xlsx"))
    assert first == ("00007", "", {"Since": "2020-02-01", "Hours": "37.5", "Hours (2)": "8", "Column 5": "x"})
    assert second[0] == "E001-2"
    book.create_sheet("Leavers").append(["ID"])
    book.save("staff.xlsx")
    with pytest.raises(Refusal, match=r"'Staff', 'Leavers'.*--sheet"):
        rows_of(Path("staff.xlsx"))
    assert rows_of(Path("staff.xlsx"), sheet="staff") == [first, second]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"", {}, "is empty"),
        (b"Who,Team\nann,Ops", {}, "'Who', 'Team'.*--id-column"),
        (b"Staff no,Badge no\n1,2", {}, "Several columns.*--id-column"),
        (b"id,Team\n1,Ops", {"photo_column": "Bild"}, "no column 'Bild'"),
        (b'id,name\n1,"Ann\n2,Bob\n3,Cy\n', {}, "row 2.*never closed"),
        (b"id,name\n", {}, "no rows below"),
        (b"id\n\xe9", {"encoding": "utf-8"}, "--encoding"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        (b"\xd0\xcf\x11\xe0", {}, r"old \.xls"),
    ],
)
def test_an_unclear_roster_is_refused_with_the_cause(content, options, cause):
    Path("staff").write_bytes(content)
    with pytest.raises(Refusal, match=cause):
        rows_of(Path("staff"), **options)


def test_a_photo_cell_finds_its_file_as_people_type_it():
    cells = {
        "A.JPG": ["a.jpg"],
        "b": ["Ops/b.png"],
        "Ops\\c.png": ["Ops/c.png"],
        "H:\\HR\\Ops\\d.png": ["Ops/d.png"],
        "./photos/e.png": ["e.png"],
        "f/": ["f/1.png", "f/2.png"],
        "twice.png": [],
        "Sales/g.png": [],
    }
    files = [*(name for names in cells.values() for name in names), "x/twice.png", "y/twice.png", "Ops/g.png"]
    assert list(listed([["id", "photo"], *enumerate(cells)], files)[0].values()) == list(cells.values())


def test_no_photo_cell_reaches_outside_the_folder():
    Path("photos").mkdir()
    Path("private").mkdir()
    Path("private/a.png").touch()
    Path("photos/link").symlink_to("../private")
    cells = [
        "../private/a.png",
        "..\\private\\a.png",
        Path("private/a.png").resolve(),
        "link/a.png",
        "link",
        ".",
        "*",
    ]
    photos, listing = listed([["id", "photo"], *enumerate(cells)], ["b.png"])
    assert not any(photos.values())
    assert len(listing.row_problems) == len(cells)


def test_without_a_photo_column_photos_go_by_id():
    files = ["Ops/007.jpg", "Ops/007 (2).jpg", "Ops/8/a.jpg", "9.jpg"]
    photos, listing = listed([["id"], ['="007"'], ["8"], ["09"]], files)
    assert photos == {"007": ["Ops/007 (2).jpg", "Ops/007.jpg"], "8": ["Ops/8/a.jpg"], "09": []}
    assert list(listing.unused) == [Path("photos/9.jpg")]


def test_rows_that_could_give_a_face_the_wrong_name_are_not_used():
    rows = [
        [1, "Ann", "a"],
        [1, "Bob", "b"],
        [2, "Cy", "c"],
        [3, "Di", "c"],
        ["1.2E+11", "Ed", "e"],
        ["", "Flo", "f"],
    ]
    photos, listing = listed([["id", "name", "photo"], *rows], [f"{name}.png" for name in "abcef"])
    assert not any(photos.values())
    assert [number for number, _ in listing.row_problems] == [2, 6, 7]
    assert "Rows 4 and 5" in listing.unused[Path("photos/c.png")].detail


def test_a_roster_enrols_reports_and_later_updates(database_url, http, lbph):
    folder = folder_of({"Ops/a.png": picture(0), "Ops/b.png": picture(1), "stray.png": picture(2)})
    command = (
        "import",
        folder,
        "--cropped",
        "--roster",
        saved([*STAFF, ["8", "Cy", "Ops", "lost.png"]], ";"),
    )
    first = lbph(*command, database_url=database_url)
    assert first.status == 0
    assert "Row 4: '8' has no photo: 'lost.png' is not in photos." in first.out
    assert "Skipped stray.png: person_not_found" in first.out
    found = identify(http, 0)
    assert (found["person_id"], found["metadata"]) == ("007", {"Name": "Holm, Søren", "Team": "Ops"})

    ok(http.patch("/people/007", json={"active": False, "metadata": found["metadata"] | {"desk": 4}}))
    saved([STAFF[0], ["007", "Holm", "", "a.png"], STAFF[2]])
    assert "Updated the metadata of 1 people" in lbph(*command, database_url=database_url).out
    assert [(p["person_id"], p["active"], p["metadata"]) for p in everyone(http)] == [
        ("007", False, {"Name": "Holm", "desk": 4}),
        ("7", True, {"Name": 'Renée "Ren" Müller'}),
    ]


def test_the_photo_column_may_be_the_id_column_too():
    path = saved([["File", "Team"], ["1005", "Ops"]])
    for options in ({}, {"photo_column": "File"}):
        assert rows_of(path, id_column="File", **options) == [("1005", "1005", {"Team": "Ops"})]


def test_a_numbered_heading_takes_no_other_columns_cell():
    [(_, _, metadata)] = rows_of(saved([["id", "Phone", "Phone", "Phone (2)"], ["7", "a", "b", "c"]]))
    assert list(metadata.values()) == ["a", "b", "c"]


def test_a_link_to_itself_is_one_unused_file():
    Path("photos").mkdir()
    Path("photos/loop.png").symlink_to("loop.png")
    people, listing = listed([["id"], ["7"]], ["7.png"])
    assert (people, [path.name for path in listing.unused]) == ({"7": ["7.png"]}, ["loop.png"])
