"""`lbph import --roster`, and reading rosters as HR saves them."""

import csv
import io
import re
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.errors import Refusal
from app.transfer.photos.listing import list_by_roster
from app.transfer.photos.roster import RosterOptions, read_roster
from tests.calls import everyone, identify, ok
from tests.pictures import picture
from tests.transfer.test_folder_import import folder_of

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
    return [row[1:4] for row in read_roster(path, RosterOptions(**options)).rows]


def listed(rows, files):
    listing = list_by_roster(
        Path(folder_of(dict.fromkeys(files, b""))), None, read_roster(saved(rows), RosterOptions())
    )
    return {key: list(map(str, who.photos)) for key, who in listing.people.items()}, listing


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
        (b'id,name\n1,"Ann', {}, "row 2.*never closed"),
        (b'"id,name\n1,Ann', {}, "row 1.*never closed"),
        (b'id,name,team\n1,"Ann,Ops\n2,Bob,Ops\n3,"Cy",Ops\n', {}, "row 2.*never closed"),
        (b'id,name,team\n1,Ann,Ops\n2,Bob,"\n3,Cy,"\n', {}, "row 3.*never closed"),
        (b"Number,Name,State\n1001,Ann,WA\n1002,Bob,ID\n1003,Cy,OR", {}, "Row 1 has.*--id-column"),
        (b"ID,State\nann,WA\nbob,ID,part time\ncy,OR", {}, "Row 1 or row 3"),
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


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book.active


def written(sheet, old=b"", new=b""):
    """Save the sheet's workbook, with a change to its XML that openpyxl would not make."""
    sheet.parent.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as source, zipfile.ZipFile("staff.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return Path("staff.xlsx")


@pytest.mark.parametrize("name", ["Zoë O\u2019Neil", "Søren Ågård", "François", "Müller"])
def test_a_few_accents_from_windows_are_read(name):
    path = saved(
        [["ID", "Name", "Dept"], [1001, name, "Sales"], [1002, "Bob Jones", "Finance"]], ",", "cp1252"
    )
    assert rows_of(path)[0][2]["Name"] == name
    assert re.match(rf"Read the text as \S+125\d, as in '{name}'", read_roster(path, RosterOptions()).account)


def test_a_row_that_says_id_is_not_the_header():
    path = saved([["ID", "Name", "State"], [1001, "Ann", "WA"], [1002, "Bob", "ID", "part time"], [3, "Cy"]])
    assert [person_id for person_id, _, _ in rows_of(path)] == ["1001", "1002", "3"]


def test_what_a_workbook_hides_is_left_out_and_named(start, lbph):
    rows = [[n, "x", 50000, 9, "Ops"] for n in range(3)]
    sheet = workbook([["ID", "Name", "Salary", "Bonus", "Team"], *rows])
    sheet.column_dimensions.group("C", "D", hidden=True)
    sheet.row_dimensions[3].hidden = True
    folder = folder_of({f"{n}.png": picture(n) for n in range(3)})
    done = lbph("import", folder, "--cropped", "--roster", written(sheet), profile="classic")
    assert done.status == 0
    assert "metadata: 'Name', 'Team'. Hidden columns left out: 'Salary', 'Bonus'." in done.err
    assert "rows left out: 1." in done.err
    shown = {"Name": "x", "Team": "Ops"}
    assert {who["person_id"]: who["metadata"] for who in everyone(start())} == {"0": shown, "2": shown}
    sheet.column_dimensions["A"].hidden = True
    with pytest.raises(Refusal, match=r"'ID' is hidden.*--id-column"):
        rows_of(written(sheet))


@pytest.mark.parametrize(
    ("number_format", "text"),
    [
        *((padded, "00042") for padded in ("00000;@", "00000_)", "#00000", "00000;;", "[$-409]00000")),
        *((plain, "42") for plain in ("General", "@", "0.00", "#,##0", "0.00E+00")),
        ('"E"#', "E42"),
        ('"E"General', "E42"),
        ("\\E0000", "E0042"),
        ("00\\.000", "00.042"),
        ("[<=9]0;000\\-0", "004-2"),
    ],
)
def test_a_code_reads_as_its_format_shows_it(number_format, text):
    sheet = workbook([["id"], [42]])
    sheet["A2"].number_format = number_format
    assert rows_of(written(sheet))[0][0] == text


def test_merged_and_escaped_cells_read_as_they_are_shown():
    sheet = workbook([["Staff ID"], ["ID", "Team"], ["E1_x000D_", "Ops"], ["E2"], ["E3"]])
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("B3:B4")
    teams = [(person_id, metadata["Team"]) for person_id, _, metadata in rows_of(written(sheet))]
    assert teams == [("E1", "Ops"), ("E2", "Ops"), ("E3", None)]


def test_a_formula_needs_its_saved_value():
    sheet, unsaved = workbook([["ID", "Name"], [1, "=X1"]]), b"><f>X1</f><v />"
    for cell in (unsaved, b"><f>X1</f><v>0</v>"):
        with pytest.raises(Refusal, match="formula in B2"):
            rows_of(written(sheet, unsaved, cell))
    for text in ("Ann", ""):
        path = written(sheet, unsaved, f' t="str"><f>X1</f><v>{text}</v>'.encode())
        assert rows_of(path) == [("1", "", {"Name": text or None})]


def test_strict_open_xml_is_named():
    usual = b"schemas.openxmlformats.org/spreadsheetml/2006"
    with pytest.raises(Refusal, match="Strict Open XML"):
        rows_of(written(workbook([["ID"], [1]]), usual, b"purl.oclc.org/ooxml/spreadsheetml"))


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
    assert list(listing.unused) == [Path("9.jpg")]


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
    assert [number for number, _ in listing.row_problems] == [2, 4, 6, 7]
    assert "Rows 4 and 5 give c.png" in listing.row_problems[1][1]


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
    assert first.status == 1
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
