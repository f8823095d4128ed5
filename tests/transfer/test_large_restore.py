"""Restores of more samples than one batch, or SQLite's cache, can hold."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from app.transfer.backup.records import Header, read_records, write_records
from tests.calls import enrol, everyone, identify

TARGET = "sqlite:///target.db"


@pytest.fixture
def write_export(start, lbph):
    """Write Ann's export with 250 copies of her sample, each numbered by `number_of` and then changed."""
    enrol(start(), "ann", 0, force=True)
    assert lbph("export", "one.lbph").status == 0
    with Path("one.lbph").open("rb") as file:
        collection, person, sample = read_records(file)

    def write(number_of=int, **changes):
        numbers = list(map(number_of, range(250)))
        copies = [{"sample_id": f"{n:032x}", "digest": f"{n:064x}", **changes} for n in numbers]
        ann = person.model_copy(update={"digests": [copy["digest"] for copy in copies]})
        records = [collection, ann, *(sample.model_copy(update=copy) for copy in copies)]
        write_records(Path("many.lbph"), Header(collections=["default"]), records)
        return sample

    return write


def test_repeats_are_found_within_a_batch_and_across_batches(write_export, database_url, lbph):
    def restore():
        return lbph("import", "many.lbph", "--collection", "copy", database_url=database_url)

    write_export(sample_id="0" * 32)
    assert "stored under another id" in restore().err
    write_export(lambda number: number // 2 % 110)
    assert "1 people and 110 samples; 140 already present" in restore().out
    write_export()
    assert "0 people and 140 samples; 110 already present" in restore().out


@pytest.mark.parametrize("vector", [None, b"damaged"])
def test_a_missing_or_damaged_vector_is_derived_again(write_export, start, lbph, vector):
    write_export(vector=vector)
    assert lbph("import", "many.lbph", database_url=TARGET).status == 0
    assert identify(start(database_url=TARGET), 0, photo=0)["distance"] == 0


@pytest.mark.parametrize("has_free_pages", [False, True])
def test_a_failed_restore_leaves_no_face_in_the_files(write_export, start, lbph, has_free_pages):
    face = write_export().face
    Path("cut.lbph").write_bytes(Path("many.lbph").read_bytes()[:-5])
    assert lbph("migrate", database_url=TARGET).status == 0
    if has_free_pages:
        with closing(sqlite3.connect("target.db")) as connection:
            connection.executescript("CREATE TABLE t AS SELECT zeroblob(5000000); DROP TABLE t")

    assert "truncated or damaged" in lbph("import", "cut.lbph", database_url=TARGET).err
    assert not any(face[100:140] in file.read_bytes() for file in Path().glob("target.db*"))
    with closing(sqlite3.connect("target.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    assert everyone(start(database_url=TARGET)) == []
