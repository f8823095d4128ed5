"""Floors under the published accuracy, through the code that measures it."""

import pytest

from app.evaluation.guards import guards
from app.evaluation.protocols import GalleryPlan, kiosk, rank_one
from app.lbph.classic.profile import ClassicProfile
from app.lbph.robust.profile import RobustProfile
from harness.data import DATA, shared
from harness.face_sets import described, frontal, lfw_pair_accuracy, near_frontal

ROBUST, CLASSIC = RobustProfile(), ClassicProfile()
HALF = {"orl": 20, "caltech": 6, "yale-b": 9, "lfw": 60}


def run(name, profile, people, photos=3):
    # The large sets take fewer draws here than in the benchmark, to keep the suite quick.
    plan = GalleryPlan(
        people, photos, near_frontal, draws=3 if name in ("yale-b", "lfw") and people > 3 else 20
    )
    result = kiosk(described(shared(name), profile), profile, plan)
    assert result.strangers_named.rate <= 0.01
    assert result.impostors_verified.rate <= 0.003
    return result


@pytest.mark.parametrize(
    ("name", "floor"), [("orl", 0.88), ("caltech", 0.92), ("yale-b", 0.33), ("lfw", 0.4)]
)
def test_robust_names_the_enrolled_and_not_strangers(name, floor):
    run(name, ROBUST, 1)
    run(name, ROBUST, 3)
    assert run(name, ROBUST, HALF[name]).named_rightly.rate >= floor


@pytest.mark.parametrize(
    ("name", "photos", "floor"), [("orl", 1, 0.6), ("orl", 3, 0.85), ("caltech", 1, 0.8), ("caltech", 3, 0.9)]
)
def test_robust_lets_a_lone_owner_in(name, photos, floor):
    result = run(name, ROBUST, 1, photos)
    assert min(result.named_rightly.rate, result.owners_verified.rate) >= floor


@pytest.mark.parametrize(
    ("name", "floor"), [("orl", 0.55), ("caltech", 0.55), ("yale-b", 0.22), ("lfw", 0.02)]
)
def test_classic_is_safe_and_usable_at_every_size(name, floor):
    for people in (1, 3, HALF[name]):
        result = run(name, CLASSIC, people)
        assert min(result.named_rightly.rate, result.owners_verified.rate) >= floor


@pytest.mark.parametrize(
    ("name", "profile", "detector", "plan", "floor"),
    [
        ("orl", ROBUST, "haar", GalleryPlan(40, 1), 0.94),
        ("caltech", ROBUST, "haar", GalleryPlan(13, 1), 0.97),
        ("yale-b", ROBUST, None, GalleryPlan(19, 1, frontal, draws=1), 0.95),
        ("orl", CLASSIC, "haar", GalleryPlan(40, 5, draws=5), 0.93),
    ],
)
def test_rank_one(name, profile, detector, plan, floor):
    people = described(shared(name), profile) if detector else described(shared(name), profile, None)
    assert rank_one(people, profile, plan).rate >= floor


def test_lfw_pairs():
    assert lfw_pair_accuracy(DATA, described(shared("lfw"), ROBUST), ROBUST).rate >= 0.88


@pytest.mark.parametrize("name", ["orl", "caltech"])
def test_robust_guards_pass_honest_photos_and_stop_misfiled_ones(name):
    refused = guards(described(shared(name), ROBUST), ROBUST, photos_each=25, draws=3)
    assert refused.honest.rate <= 0.02
    assert refused.strangers.rate >= 0.8


@pytest.mark.parametrize(("detector", "tilt"), [("yunet", 0), ("haar", 20)])
def test_another_detector_or_a_tilt_still_matches(detector, tilt):
    shared("models")
    probes = described(shared("caltech"), ROBUST, detector, tilt)
    result = kiosk(described(shared("caltech"), ROBUST), ROBUST, GalleryPlan(6), probed_as=probes)
    assert result.named_rightly.rate >= 0.92
    assert result.strangers_named.rate <= 0.01
