"""Error rates, and `lbph evaluate`."""

import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from app.cli.main import cli
from app.errors import Refusal
from app.evaluation.photos import Presentation
from app.evaluation.protocols import GalleryPlan, kiosk, rank_one
from app.evaluation.scores import Share, best_threshold, equal_error_rate, error_curve, match_rate_at
from app.lbph.robust.profile import RobustProfile
from harness.data import photos_by_person


def test_rates_of_a_small_example():
    curve = error_curve(np.array([1, 2, 3, 6.0]), np.array([4, 5, 7, 8.0]))
    assert equal_error_rate(curve) == 0.25
    assert match_rate_at(curve, 0) == 0.75
    assert match_rate_at(curve, 0.5) == 1
    assert best_threshold(curve) == 4


def test_a_pair_without_a_face_never_matches():
    assert match_rate_at(error_curve(np.array([1, np.inf]), np.array([2, np.inf])), 1) == 0.5


def test_a_missing_face_is_a_miss_and_a_poor_one_is_only_a_candidate():
    profile = RobustProfile()
    ann, bob = np.random.default_rng(0).integers(-99, 99, (2, profile.dimensions), np.int8)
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
    assert rank_one(people, profile, plan) == Share(2, 3)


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
    assert "Skipped s1/<script>.jpg" in done.stderr
    page = report.read_text()
    assert page.count("<svg") == 2
    assert "&lt;script&gt;.jpg" in page
    assert not any(text in page for text in ("<script", "<b>", "<img", "http", "DS_Store", "nan"))


def test_evaluate_says_what_a_folder_lacks(tmp_path):
    done = CliRunner().invoke(cli, ["evaluate", str(tmp_path)])
    assert isinstance(done.exception, Refusal)
    assert "a sub-folder each" in done.exception.detail
