"""The gallery and its thresholds, on made-up vectors."""

import threading
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.lbph.classic.profile import ClassicProfile
from app.lbph.robust.profile import RobustProfile
from app.matching.decision import decide, guard
from app.matching.gallery import Gallery
from app.matching.thresholds import Thresholds
from app.search.index import Entry, Neighbour

ROBUST = RobustProfile()
SMALL_CLASSIC = ClassicProfile(neighbors=4, grid_x=4, grid_y=4, face_size=34)


def faces(seed, people, each=3, shared=0.0, own=0.7):
    """(person, vector) pairs. Strangers' cosine is about `shared`, and that of one person's about `own`."""
    rng = np.random.default_rng(seed)
    camera, identities = (
        rng.standard_normal(ROBUST.dimensions),
        rng.standard_normal((people, ROBUST.dimensions)),
    )
    centres = np.repeat(shared**0.5 * camera + (own - shared) ** 0.5 * identities, each, axis=0)
    vectors = centres + (1 - own) ** 0.5 * rng.standard_normal(centres.shape)
    return [(at // each, vector) for at, vector in enumerate((vectors * 25).clip(-127, 127).astype(np.int8))]


def gallery_of(samples, profile=ROBUST):
    gallery = Gallery(profile)
    gallery.add([Entry(key, person, vector) for key, (person, vector) in enumerate(samples)])
    return gallery


def after(first, second):
    return [*first, *((person + first[-1][0] + 1, vector) for person, vector in second)]


@pytest.mark.parametrize("profile", [ROBUST, SMALL_CLASSIC])
@given(seed=st.integers(0, 2**32), people=st.sampled_from([2, 20, 150]), steps=st.integers(1, 12))
def test_thresholds_follow_from_content_and_order_alone(profile, seed, people, steps):
    rng, keys = np.random.default_rng(seed), count(1000, 7)
    gallery, kept = Gallery(profile), {}

    def vector():
        if profile == ROBUST:
            return rng.integers(-60, 90, ROBUST.dimensions, np.int8)
        return profile.histograms(rng.integers(0, 256, (34, 34), np.uint8))

    for _ in range(steps):
        added = [Entry(next(keys), int(rng.integers(people)), vector()) for _ in range(rng.integers(30))]
        gallery.add(added)
        kept |= {entry.sample: entry for entry in added}
        gallery.thresholds()
        removed = [key for key in kept if rng.random() < 0.1]
        gallery.remove([*removed, -1])
        kept = {key: entry for key, entry in kept.items() if key not in removed}

    rebuilt = gallery_of([(-entry.person, entry.vector) for entry in kept.values()], profile)
    assert gallery.thresholds() == rebuilt.thresholds()
    assert gallery.sample_count == len(kept)
    assert gallery.people() == list(dict.fromkeys(entry.person for entry in kept.values()))
    for person in gallery.people():
        assert gallery.samples_of(person) == [key for key, entry in kept.items() if entry.person == person]


def test_nearest_of_agrees_with_search():
    samples = faces(0, 8)
    gallery, probe = gallery_of(samples[1:]), samples[0][1]
    for neighbour in gallery.nearest(probe, 8):
        assert gallery.nearest_of(probe, neighbour.person) == neighbour
    assert gallery.nearest_of(probe, 99) is None


def test_stricter_rates_larger_galleries_and_one_camera_lower_the_thresholds():
    gallery = gallery_of(faces(0, 30))
    usual, strict = gallery.thresholds(), gallery.thresholds(0.0005, 0.0001)
    assert strict.identify < usual.identify < usual.verify
    assert strict.verify < usual.verify
    assert gallery_of(faces(0, 3000)).thresholds().identify < usual.identify
    assert gallery_of(faces(0, 30, shared=0.25)).thresholds().identify < usual.identify - 0.15


@pytest.mark.parametrize("people", [1, 2, 3, 30])
def test_a_person_enrolled_twice_hardly_moves_them(people):
    six_each = faces(0, people, each=6)
    once = [sample for at, sample in enumerate(six_each) if at % 6 < 3]
    twice = [*once, *((people, vector) for _, vector in six_each[3:6])]
    assert gallery_of(twice).thresholds() == pytest.approx(gallery_of(once).thresholds(), abs=0.03)


@pytest.mark.parametrize("kiosk_first", [True, False])
def test_a_kiosk_is_not_lost_beside_a_bulk_import(kiosk_first):
    kiosk, crowd = faces(1, 20, shared=0.25), faces(2, 2000, each=1)
    mixed = gallery_of(after(kiosk, crowd) if kiosk_first else after(crowd, kiosk)).thresholds()
    alone = gallery_of(kiosk).thresholds()
    assert mixed.identify < alone.identify + 0.03
    assert mixed.verify < alone.verify + 0.03


def test_varied_photos_of_one_person_relax_the_cap():
    similar, varied = (gallery_of(faces(0, 1, own=own)).thresholds() for own in (0.8, 0.3))
    assert varied.identify > similar.identify + 0.1


@pytest.mark.parametrize("metric", ["chi_square", "euclidean", "normalized_euclidean", "absolute"])
@pytest.mark.parametrize(
    "options",
    [{}, {"face_size": None}, {"grid_x": 1, "grid_y": 1, "neighbors": 1}, {"face_size": 10}, {"radius": 16}],
)
def test_classic_limits_are_within_the_range_even_for_copies(metric, options):
    profile = ClassicProfile(metric=metric, **options)
    side = profile.face_size or 60
    vector = profile.histograms(np.random.default_rng(0).integers(0, 256, (side, side), np.uint8))
    for samples in ([], [(person, vector) for person in range(20)]):
        limits = gallery_of(samples, profile).thresholds()
        assert min(limits) > 0
        assert max(limits.identify, limits.verify) < profile.max_distance


def test_readers_never_see_a_half_made_change():
    samples, gallery = faces(0, 60), Gallery(ROBUST)
    done, failures = threading.Event(), []

    def read():
        try:
            while not done.is_set():
                gallery.thresholds()
                for person in gallery.people()[:3]:
                    gallery.nearest_of(samples[0][1], person)
        except Exception as error:
            failures.append(error)

    reader = threading.Thread(target=read)
    reader.start()
    for key, (person, vector) in enumerate(samples):
        gallery.add([Entry(key, person, vector)])
        gallery.remove([key - 20])
    done.set()
    reader.join()
    assert not failures
    assert gallery.thresholds() == gallery_of(samples[-20:]).thresholds()


@pytest.mark.parametrize(
    ("distances", "outcome"),
    [
        ([], "no_match"),
        ([0.5], "no_match"),
        ([0.49], "match"),
        ([0.3, 0.305], "ambiguous"),
        ([0.3, 0.4], "match"),
        ([0.499, 0.501], "match"),
    ],
)
def test_decide(distances, outcome):
    assert decide(distances, 0.5).outcome == outcome
    assert decide(distances, 0.5, judgeable=False).outcome == "no_match"


def test_near_miss():
    assert [decide([distance], 0.5).near_miss for distance in (0.4, 0.5, 0.58, 0.9)] == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("own", "other", "objection"),
    [
        (None, None, None),
        (None, 0.7, None),
        (None, 0.4, "face_already_enrolled"),
        (0.9, 0.4, "face_already_enrolled"),
        (0.3, 0.4, None),
        (0.9, None, "face_mismatch"),
        (0.7, 0.9, None),
    ],
)
def test_guard(own, other, objection):
    assert (
        guard(own, other and Neighbour(1, 1, other), Thresholds(0.5, 0.5, duplicate=0.55, mismatch=0.8))
        == objection
    )
