"""The gallery and its thresholds, on made-up vectors."""

import threading
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.lbph.classic.profile import ClassicProfile
from app.lbph.robust.profile import RobustProfile
from app.matching.cosine_profile import DIMENSIONS
from app.matching.enrolment_checks import guard, screen
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher, Override, Probe, decide
from app.matching.thresholds import Evidence
from app.neural.profile import NeuralProfile
from app.search.index import Entry, Neighbour

ROBUST = RobustProfile()
SMALL_CLASSIC = ClassicProfile(neighbors=4, grid_x=4, grid_y=4, face_size=34)


def faces(seed, people, each=3, shared=0.0, own=0.7):
    """(person, vector) pairs. Strangers' cosine is about `shared`, and that of one person's about `own`."""
    rng = np.random.default_rng(seed)
    camera, identities = (
        rng.standard_normal(DIMENSIONS),
        rng.standard_normal((people, DIMENSIONS)),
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


def thresholds(gallery, vector, person=0, **targets):
    """Return the face's thresholds for identify and for verify."""
    matcher, probe = Matcher(gallery, **targets), Probe(vector)
    return matcher.identify(probe)[0].threshold, matcher.verify(probe, person)[0].threshold


@pytest.mark.parametrize("profile", [ROBUST, SMALL_CLASSIC])
@given(seed=st.integers(0, 2**32), people=st.sampled_from([2, 20, 150]), steps=st.integers(1, 8))
def test_thresholds_follow_from_the_content_alone(profile, seed, people, steps):
    rng, keys = np.random.default_rng(seed), count(1000, 7)
    gallery, kept = Gallery(profile), {}

    def vector():
        if profile == ROBUST:
            return rng.integers(-60, 90, DIMENSIONS, np.int8)
        return profile.histograms(rng.integers(0, 256, (34, 34), np.uint8))

    for _ in range(steps):
        added = [Entry(next(keys), int(rng.integers(people)), vector()) for _ in range(rng.integers(30))]
        gallery.add(added)
        kept |= {entry.sample: entry for entry in added}
        removed = [key for key in kept if rng.random() < 0.1]
        gallery.remove([*removed, -1])
        kept = {key: entry for key, entry in kept.items() if key not in removed}

    shuffled = [kept[key] for key in rng.permutation(list(kept))]
    rebuilt, probe = gallery_of([(-entry.person, entry.vector) for entry in shuffled], profile), vector()
    assert thresholds(gallery, probe, 1) == thresholds(rebuilt, probe, -1)
    assert Matcher(gallery).base_thresholds() == Matcher(rebuilt).base_thresholds()
    assert gallery.sample_count == len(kept)
    assert gallery.people() == list(dict.fromkeys(entry.person for entry in kept.values()))
    for person in gallery.people():
        assert list(gallery.vectors_of(person)) == [key for key, e in kept.items() if e.person == person]


def test_verify_agrees_with_search_and_the_threshold_with_the_length_of_the_list():
    samples = faces(0, 12)
    matcher, probe = Matcher(gallery_of(samples[1:])), Probe(samples[0][1])
    verdict, found = matcher.identify(probe, 12)
    assert matcher.identify(probe, 1)[0] == verdict
    for neighbour in found:
        assert matcher.verify(probe, neighbour.person)[1] == neighbour
    assert matcher.verify(probe, 99)[1] is None


def test_stricter_targets_and_nearer_neighbours_lower_the_thresholds():
    def of_first(samples, **targets):
        return np.array(thresholds(gallery_of(samples[1:]), samples[0][1], **targets))

    usual = of_first(faces(0, 30))
    assert (of_first(faces(0, 30), identify_target=0.0005, verify_target=0.0001) < usual - 0.02).all()
    assert (of_first(after(faces(0, 30), faces(1, 3000))) < usual).all()
    assert (of_first(faces(0, 30, shared=0.5)) < usual - 0.15).all()


@pytest.mark.parametrize("crowd", [0, 2000])
def test_a_camera_that_makes_everyone_alike_still_tells_them_apart(crowd):
    """Strangers lie at about 0.4, far nearer than on any camera that the constants were fitted to."""
    kiosk = faces(1, 60, each=4, shared=0.6, own=0.9)
    enrolled = [sample for at, sample in enumerate(kiosk[:40]) if at % 4]
    matcher = Matcher(gallery_of(after(enrolled, faces(2, crowd, each=1))))
    assert all(matcher.identify(Probe(vector))[0].match for _, vector in kiosk[:40:4])
    assert not any(matcher.identify(Probe(vector))[0].match for _, vector in kiosk[40:])
    assert not any(matcher.verify(Probe(vector), 0)[0].match for _, vector in kiosk[4:])


def test_a_second_id_does_not_count_as_a_stranger():
    (_, probe), *samples = faces(0, 1, each=7)
    twice = [(at % 2, vector) for at, (_, vector) in enumerate(samples)]
    assert thresholds(gallery_of(twice), probe)[1] == thresholds(gallery_of(twice[::2]), probe)[1]


def test_varied_samples_help_their_owner_and_not_somebody_who_resembles_one_of_them():
    (_, owner), *samples = faces(0, 1, each=4, own=0.4)
    noise = np.random.default_rng(1).permutation(samples[0][1])
    lookalike = (0.4 * samples[0][1] + 0.9 * noise).clip(-127, 127).astype(np.int8)
    gallery = gallery_of(samples)
    assert Matcher(gallery).identify(Probe(owner))[0].match
    assert not Matcher(gallery).identify(Probe(lookalike))[0].match
    assert thresholds(gallery, owner)[0] > thresholds(gallery, lookalike)[0] + 0.05


def test_a_claim_is_judged_by_its_neighbours_however_large_the_gallery():
    kiosk = faces(1, 10, each=1, shared=0.6, own=0.9)
    small, large = (gallery_of(after(kiosk[1:], faces(2, crowd, each=1))) for crowd in (10, 40_000))
    assert thresholds(large, kiosk[0][1])[1] == thresholds(small, kiosk[0][1])[1]
    assert thresholds(large, kiosk[0][1])[1] < thresholds(gallery_of(kiosk[1:2]), kiosk[0][1], 1)[1]


def test_a_face_that_may_be_a_suspended_persons_is_refused():
    (_, probe), *samples = faces(0, 8, each=2)
    rng, matcher = np.random.default_rng(0), Matcher(gallery_of(samples))
    blurred = [
        (share * probe + rng.normal(0, 20, DIMENSIONS)).astype(np.int8) for share in np.arange(0, 1, 0.03)
    ]

    def objections(suspended):
        return [screen(matcher, None, [face], suspended=suspended)[0].objection for face in blurred]

    assert set(objections(())) == {None, "face_already_enrolled"}
    assert set(objections({0})) == {None, "face_already_enrolled", "resembles_suspended"}
    assert objections({0}).count("face_already_enrolled") == objections(()).count("face_already_enrolled")


def test_a_fixed_threshold_replaces_the_automatic_one_and_a_cap_only_tightens_it():
    samples = faces(0, 5)
    matcher, probe = Matcher(gallery_of(samples[1:])), Probe(samples[0][1])
    overrides = Override(fixed=1.5), Override(at_most=1.5), Override(at_most=0.1), Override(0.3, 0.2)
    automatic = matcher.identify(probe)[0].threshold
    assert [matcher.identify(probe, 1, one)[0].threshold for one in overrides] == [1.5, automatic, 0.1, 0.2]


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
        limits = thresholds(gallery_of(samples, profile), vector)
        assert min(limits) > 0
        assert max(limits) < profile.max_distance


@pytest.mark.parametrize("grid", [5, 8, 12])
@pytest.mark.parametrize(
    "shared",
    [np.s_[50:], np.s_[38:62], np.s_[:, np.r_[:20, 80:100]]],
    ids=["mask", "glasses", "headscarf"],
)
def test_classic_sees_a_part_in_which_two_faces_agree(grid, shared):
    profile = ClassicProfile(grid_x=grid, grid_y=grid)
    one, other = np.random.default_rng(0).integers(0, 256, (2, 100, 100), np.uint8)
    covered = other.copy()
    covered[shared] = one[shared]
    sample = profile.histograms(one)
    same, bare, wearing = (
        profile.crowding(profile.histograms(face), sample, profile.scale(sample))
        for face in (one, other, covered)
    )
    assert same == 0
    assert wearing > bare + 1


@pytest.mark.parametrize("profile", [ROBUST, SMALL_CLASSIC])
def test_the_rule_gives_single_numbers_what_it_gives_the_arrays_of_training(profile):
    rng, rule = np.random.default_rng(0), profile.rule
    arrays = Evidence(*rng.normal(0.5, 0.5, (len(Evidence._fields), 200)))._replace(
        samples=rng.integers(1, 40, 200), neighbours=rng.integers(0, 5, 200)
    )
    singles = [Evidence(*row) for row in np.transpose(arrays).tolist()]
    assert [rule.limit(one, 0.005, 7) for one in singles] == pytest.approx(rule.limit(arrays, 0.005, 7))
    assert [rule.mismatch_limit(one) for one in singles] == pytest.approx(rule.mismatch_limit(arrays))


@pytest.mark.parametrize("profile", [ROBUST, SMALL_CLASSIC, NeuralProfile()])
def test_a_rule_has_at_most_ten_constants_and_crowding_tightens_it(profile):
    assert len(profile.rule) <= 10
    assert profile.rule.limit(Evidence(crowding=0.1), 0.005) < profile.rule.limit(Evidence(), 0.005)


def test_readers_never_see_a_half_made_change():
    samples, gallery = faces(0, 60), Gallery(ROBUST)
    done, failures = threading.Event(), []

    def read():
        try:
            while not done.is_set():
                for person in gallery.people()[:3]:
                    thresholds(gallery, samples[0][1], person)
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
    assert thresholds(gallery, samples[0][1], 59) == thresholds(gallery_of(samples[-20:]), samples[0][1], 59)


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
    assert guard(own, other and Neighbour(1, 1, other), duplicate=0.55, mismatch=0.8) == objection
