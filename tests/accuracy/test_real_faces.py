"""Floors under the published accuracy, through the code that measures it."""

from itertools import combinations

import numpy as np
import pytest
from PIL import Image

from app.evaluation.photos import Presentation
from app.evaluation.trials import rank_one, run_draws
from app.lbph.classic.profile import ClassicProfile
from app.lbph.robust.profile import RobustProfile
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher, Probe
from harness.data import DATA, shared
from harness.guards import guards, suspensions
from harness.models import sface_folder
from tests.calls import send
from training.face_sets import (
    described,
    described_with_cover,
    find_faces,
    frontal,
    lfw_pair_accuracy,
    profiles,
)
from training.galleries import COVERED, GROUPS, HARD, KIOSKS
from training.gallery_plan import GalleryPlan, draws, kiosk

ROBUST, CLASSIC = RobustProfile(), ClassicProfile()
TRIALS = {(trial.label, *trial.plan[:2]): trial for trial in (*KIOSKS, *HARD, *GROUPS, *COVERED)}


def run(profile, label, people, photos=3, draws=None):
    """Run a gallery of the benchmark with fewer probes, and check that it keeps strangers out."""
    trial = TRIALS[label, people, photos]
    shared(trial.folder)
    trial = trial.with_plan(draws=draws or (20 if people < 5 else 4), most_probes=100)
    result = trial.run(DATA, profiles(DATA)[profile])
    assert result.strangers_named.rate <= (0.03 if trial.cover else 0.01)
    assert result.impostors_verified.rate <= 0.003
    return result


@pytest.mark.parametrize(
    ("profile", "gallery", "floor"),
    [
        ("robust", ("ORL", 1, 1), 0.85),
        ("robust", ("ORL", 1), 0.95),
        ("robust", ("ORL", 20), 0.96),
        ("robust", ("Caltech", 1, 1, 60), 0.92),
        ("robust", ("Caltech", 6, 3, 20), 0.98),
        ("robust", ("LFW", 60), 0.7),
        ("robust", ("London", 51, 1), 0.95),
        ("robust", ("NUAA, same day", 1), 0.98),
        ("robust", ("NUAA, same day", 4), 0.98),
        ("robust", ("NUAA, all enrolled on day 1, another day", 4), 0.3),
        ("robust", ("Yale B", 9), 0.55),
        ("robust", ("Yale B, enrolled in any light", 1), 0.7),
        ("robust", ("mask, worn by 1", 10, 1, 2), 0.5),
        ("robust", ("mask, worn by 3", 3, 1), 0.9),
        ("classic", ("ORL", 1), 0.55),
        ("classic", ("ORL", 20), 0.55),
        ("classic", ("Caltech", 3), 0.8),
        ("classic", ("NUAA, same day", 3), 0.8),
        ("classic", ("London", 10, 1), 0.7),
        ("classic", ("scarf, worn by 1", 10, 1, 20), 0.2),
        ("classic", ("sunglasses, worn by 1", 10, 1, 20), 0.3),
        ("classic", ("glasses, worn by 1", 1, 1), 0.5),
        ("classic", ("sunglasses, worn by 2", 2, 1), 0.2),
        ("neural", ("London", 51, 1), 0.97),
    ],
    ids=str,
)
def test_owners_are_let_in_and_strangers_are_not(profile, gallery, floor):
    result = run(profile, *gallery)
    assert min(result.named_rightly.rate, result.owners_verified.rate) >= floor


@pytest.mark.parametrize("profile", ["robust", "classic", "neural"])
@pytest.mark.parametrize("gallery", ["infants", "blocks, worn by 1", "headscarf, worn by 1"])
def test_one_face_of_a_kind_does_not_give_its_name_to_the_others(profile, gallery):
    assert run(profile, gallery, 1, 1, draws=40).strangers_named.trials > 2000


@pytest.mark.parametrize("profile", ["robust", "classic", "neural"])
@pytest.mark.parametrize("case", ["blocks", "scarf"])
def test_no_stranger_gets_the_name_of_a_blocky_or_covered_face(start, tmp_path, profile, case):
    cases = shared("../cases")
    http = start(profile=profile, **({"model_dir": sface_folder(tmp_path)} if profile == "neural" else {}))
    for path in [*sorted((cases / "plain").iterdir()), cases / case / "enrol.jpg"]:
        reply = send(http, "/enroll", path.read_bytes(), person_id=path.stem)
        assert reply.is_success or (path.stem, reply.json()["code"]) == ("enrol", "low_quality")
    strangers = sorted((cases / case).glob("stranger-*"))
    assert strangers
    for path in strangers:
        reply = send(http, "/identify", path.read_bytes()).json()
        assert reply.get("code") == "no_face" or not reply["match"]


@pytest.mark.parametrize("profile", ["robust", "classic"])
def test_a_face_that_was_enlarged_into_blocks_is_not_enrolled(start, profile):
    reply = send(
        start(profile=profile), "/enroll", shared("../cases/blocks/enrol.jpg").read_bytes(), person_id="a"
    )
    assert (reply.json().get("code"), reply.json().get("reasons")) == ("low_quality", ["enlarged"])


@pytest.mark.parametrize("profile", ["robust", "neural"])
@pytest.mark.parametrize(("name", "enrolled"), [("orl", 10), ("caltech", 1), ("nuaa", 4)])
def test_a_suspended_person_cannot_enrol_under_a_new_id(profile, name, enrolled):
    people = described(shared(name), profile := profiles(DATA)[profile])
    slipped, _ = suspensions(people, profile, enrolled, 3, draws=20)
    assert slipped.rate <= 0.02


def test_classic_does_not_compare_two_people_as_one_for_their_sunglasses():
    people = described_with_cover(shared("london"), CLASSIC, "sunglasses", 0)
    faces = [Probe(shots[0].vector) for shots in people.values() if shots[0].judgeable][:40]
    matcher = Matcher(Gallery(CLASSIC))
    assert len(faces) == 40
    assert np.mean([matcher.compare(*pair)[0].match for pair in combinations(faces, 2)]) <= 0.003


@pytest.mark.parametrize(("profile", "floor"), [("robust", 0.35), ("neural", 0.97)])
def test_a_person_who_is_alone_is_known_on_another_day(profile, floor):
    assert run(profile, "NUAA, another day", 1, draws=100).named_rightly.rate >= floor


def test_neural_knows_people_on_another_day():
    result = run("neural", "NUAA, another day", 4, draws=8)
    assert result.named_rightly.rate >= 0.97
    assert result.owners_verified.rate >= 0.93


@pytest.mark.parametrize("people", [1, 3, 6])
def test_classic_is_safe_on_the_full_size_crops_of_an_opencv_model(people):
    profile, folder = ClassicProfile(face_size=None), shared("caltech")

    def cropped(name, face):
        crop = np.asarray(Image.open(folder / name).convert("L"))[face.box.slices]
        return Presentation(name, profile.histograms(crop.copy()), judgeable=True, enrollable=True)

    crops = {
        person: [cropped(name, faces[0]) for name, faces in photos.items() if faces]
        for person, photos in find_faces(folder).items()
    }
    result = kiosk(crops, profile, GalleryPlan(people, 5, most_probes=60))
    assert result.strangers_named.rate <= 0.01
    assert result.named_rightly.rate >= 0.4


def test_a_camera_is_not_lost_among_other_people():
    """LFW's validation people stand in for the benchmark's crowd, which takes long to read."""
    crowd = [shots[:1] for shots in described(shared("lfw"), ROBUST).values() if shots[0].enrollable]
    trial = TRIALS["NUAA, same day", 4, 3].with_plan(draws=8, most_probes=100)
    mixed = (draw._replace(enrolled=draw.enrolled + crowd) for draw in trial.draws(DATA, ROBUST))
    result = run_draws(mixed, ROBUST, people=4, photos=3)
    assert result.strangers_named.rate <= 0.01
    assert result.named_rightly.rate >= 0.97


@pytest.mark.parametrize(
    "options",
    [{"metric": "euclidean"}, {"metric": "absolute", "radius": 2}, {"grid_x": 4, "grid_y": 4}],
    ids=str,
)
def test_classic_is_safe_and_usable_away_from_its_defaults(options):
    profile, people = ClassicProfile(**options), shared("caltech")
    result = kiosk(described(people, profile), profile, GalleryPlan(3, draws=5, most_probes=100))
    assert result.strangers_named.rate <= 0.01
    assert result.named_rightly.rate >= 0.5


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
    people = described(shared(name), profile, detector)
    assert rank_one(draws(people, plan), profile).rate >= floor


def test_lfw_pairs():
    assert lfw_pair_accuracy(DATA, described(shared("lfw"), ROBUST), ROBUST).rate >= 0.96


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
