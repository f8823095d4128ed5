"""Error rates, and `lbph evaluate`."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from app.cli.main import cli
from app.errors import Refusal
from app.evaluation.pairs import Curve
from app.evaluation.photos import Presentation
from app.evaluation.trials import Share, rank_one
from app.lbph.robust.profile import RobustProfile
from app.matching.cosine_profile import DIMENSIONS
from harness.data import photos_by_person
from harness.models import sface_folder
from training.face_sets import best_threshold
from training.gallery_plan import GalleryPlan, draws, kiosk


def test_rates_of_a_small_example():
    curve = Curve(np.array([1, 2, 3, 6.0]), np.array([4, 5, 7, 8.0]))
    assert curve.equal_error_rate() == 0.25
    assert curve.match_rate_at(0) == 0.75
    assert curve.match_rate_at(0.5) == 1
    assert best_threshold(curve) == 4


def test_a_pair_without_a_face_never_matches():
    assert Curve(np.array([1, np.inf]), np.array([2, np.inf])).match_rate_at(1) == 0.5


def test_a_missing_face_is_a_miss_and_a_poor_one_is_only_a_candidate():
    profile = RobustProfile()
    ann, bob = np.random.default_rng(0).integers(-99, 99, (2, DIMENSIONS), np.int8)
    people = {
        "ann": [
            Presentation("enrolled", ann, True, True),
            Presentation("good", ann, True),
            Presentation("dark", ann),
            Presentation("blank"),
        ],
        "bob": [Presentation("stranger", bob, True), Presentation("twin", ann, True)],
    }
    plan = GalleryPlan(1, photos=1, draws=1)
    result = kiosk(people, profile, plan)
    assert result.named_rightly == result.owners_verified == Share(1, 3)
    assert result.strangers_named == result.impostors_verified == Share(1, 2)
    assert rank_one(draws(people, plan), profile) == Share(2, 3)


@pytest.mark.parametrize("options", [[], ["--profile", "classic", "--cropped"]])
def test_evaluate_prints_figures_and_writes_a_report(tmp_path, options):
    folder, report = tmp_path / "<b>staff", tmp_path / "report.html"
    for person, paths in list(photos_by_person("orl").items())[:4]:
        (folder / person).mkdir(parents=True)
        for path in paths[:5]:
            shutil.copyfile(path, folder / person / path.name)
    (folder / "s1" / "<script>.jpg").write_bytes(b"not a photo")
    (folder / "s1" / ".DS_Store").write_bytes(b"junk")
    Image.new("L", (200, 200)).save(folder / "s1" / "blank.png")

    done = CliRunner().invoke(cli, ["evaluate", str(folder), "--report", str(report), *options])

    assert done.exit_code == 0, done.output
    assert "Photos: 21" in done.stdout
    assert "Equal error rate" in done.stdout
    assert "Skipped <b>staff/s1/<script>.jpg" in done.stderr
    page = report.read_text()
    assert page.count("<svg") == 2
    assert "&lt;script&gt;.jpg" in page
    assert not any(text in page for text in ("<script", "<b>", "<img", "http", "DS_Store", "nan"))


def test_evaluate_says_what_a_folder_lacks(tmp_path):
    done = CliRunner().invoke(cli, ["evaluate", str(tmp_path)])
    assert isinstance(done.exception, Refusal)
    assert "a sub-folder each" in done.exception.detail


def nuaa_day(folder, day, frames=4):
    for person, paths in photos_by_person("nuaa").items():
        for path in [path for path in paths if path.name.startswith(day)][:frames]:
            (folder / person).mkdir(parents=True, exist_ok=True)
            # Both days get the same file names, which must not make them the same photos.
            shutil.copyfile(path, folder / person / f"{len(list((folder / person).iterdir()))}.jpg")
    return str(folder)


def test_one_sitting_looks_perfect_and_another_day_shows_the_advice_when_struggling(tmp_path, monkeypatch):
    monday, friday = nuaa_day(tmp_path / "monday", "day1"), nuaa_day(tmp_path / "friday", "day3")
    monkeypatch.setenv("LBPH_MODEL_DIR", str(sface_folder(tmp_path)))

    alone = CliRunner().invoke(cli, ["evaluate", monday]).stdout
    assert "Too few people" in alone
    assert "Too alike" in alone
    assert "struggling" not in alone

    report = tmp_path / "report.html"
    both = ["--profile", "robust", "--profile", "neural", "--report", str(report)]
    done = CliRunner().invoke(cli, ["evaluate", monday, "--probes", friday, *both])
    assert done.exit_code == 0, done.output
    assert "Too alike" not in done.stdout
    assert done.stdout.count("lbph rebuild --profile neural") == 1
    assert re.search(r"Genuine pairs +32 +32", done.stdout)
    robust, neural = map(float, re.search(r"largest gallery +([\d.]+)% +([\d.]+)%", done.stdout).groups())
    assert robust < 60 < 90 < neural
    assert report.read_text().count("<svg") == 4


def test_probes_must_be_other_photos_of_someone_enrolled(tmp_path):
    for folder, person in (("badges", "s1"), ("door", "s2")):
        (tmp_path / folder / person).mkdir(parents=True)
        shutil.copyfile(photos_by_person("orl")[person][0], tmp_path / folder / person / "1.pgm")
    for probes, why in (("door", "in both folders"), ("badges", "Leave it out")):
        done = CliRunner().invoke(
            cli, ["evaluate", str(tmp_path / "badges"), "--probes", str(tmp_path / probes)]
        )
        assert why in done.exception.detail


def test_a_copy_of_a_photo_is_no_second_photo(tmp_path):
    for person in ("s1", "s2"):
        first, second = photos_by_person("orl")[person][:2]
        for name, path in (
            ("badges/{}/a", first),
            ("badges/{}/b", first),
            ("door/{}/c", first),
            ("door/{}/d", second),
        ):
            copy = tmp_path / f"{name.format(person)}.pgm"
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    done = CliRunner().invoke(cli, ["evaluate", str(tmp_path / "badges"), "--probes", str(tmp_path / "door")])
    assert "Photos: 4" in done.stdout
    assert done.stderr.count("It is a copy of another photo") == 4


def test_names_are_compared_as_ids_are_and_printed_as_text(tmp_path):
    badges, door = tmp_path / "badges", tmp_path / "door\x1b[2J"
    for at, (folder, spelling) in enumerate([(badges, "Jos\xe9"), (door, "Jose\u0301")]):
        for person, name in (("s1", spelling), ("s2", "bob")):
            (folder / name).mkdir(parents=True)
            shutil.copyfile(photos_by_person("orl")[person][at], folder / name / "1.pgm")
    done = CliRunner().invoke(cli, ["evaluate", str(badges), "--probes", str(door), "--cropped"])
    assert "People: 2\n" in done.stdout
    assert "Probes from door\\x1b[2J." in done.stdout
