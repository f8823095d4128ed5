"""The robust profile's parts, and the code that trains them."""

import hashlib
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
from app.lbph.robust.hidden import parts
from app.lbph.robust.projection import DIRECTION_LENGTH
from training.discriminant import discriminants
from training.hidden import DIRECTIONS, fit_parts
from training.projection import VARIATIONS
from training.trust import fit_trust

from app.evaluation.protocols import pair_distances
from app.lbph.robust.channels import CHANNELS, COLUMNS, FACE_SHAPE, ROWS, UNSEEN
from app.lbph.robust.frontal import Head, frontal_face
from app.lbph.robust.profile import WEIGHTS, RobustProfile
from app.lbph.robust.soft_grid import BINS, CELL_BINS, CELLS
from app.matching.gallery import Gallery
from app.matching.matcher import Matcher
from app.services.pipeline import describe
from app.vision.face import Face
from app.vision.geometry import CANONICAL, Similarity
from harness.data import shared
from training.cohort import fit_cohort
from training.covers import COVERS, covered
from training.face_sets import described, find_faces
from training.photos import cohort_photos
from training.variations import Portrait

PROFILE = RobustProfile()


def texture(seed, shape=FACE_SHAPE):
    return cv2.blur(np.random.default_rng(seed).integers(1, 256, shape, np.uint8), (3, 3))


def test_each_channel_counts_every_pixel_of_an_inner_cell():
    counts = PROFILE.histograms(texture(0)).reshape(ROWS, COLUMNS, len(CHANNELS), BINS)
    # Two halves of 7x7 pixels, in half pixels, give or take each bin's rounding.
    assert np.abs(counts[1:-1, 1:].sum(axis=-1, dtype=int) - 196).max() <= 8


def test_a_mirror_image_is_the_same_face():
    a, b = (PROFILE.vector(PROFILE.histograms(face)) for face in (texture(0), texture(0)[:, ::-1].copy()))
    assert PROFILE.distances(a, [b])[0] < 0.01


def test_what_a_photo_does_not_show_is_not_counted():
    # The frame's top third lies above this picture.
    face = frontal_face(texture(0, (100, 120)), Head.of_landmarks(CANONICAL - 45j))
    assert (face[:28] == UNSEEN).all()
    assert (face[30:] != UNSEEN).all()
    assert not PROFILE.histograms(face).reshape(ROWS, -1)[:2].any()


def test_a_turn_is_read_from_the_nose():
    pose = Similarity(1.3 + 0.2j, 20 + 5j)
    assert Head.of_landmarks(pose.apply(CANONICAL)).turn == pytest.approx(0, abs=1e-9)
    landmarks = pose.apply(CANONICAL + np.array([0, 0, 0, 0, 5]))
    turned, flat = Head.of_landmarks(landmarks), Similarity.of_landmarks(landmarks)
    assert turned.turn.real > 0.1
    assert abs(turned.pose.roll - pose.roll) < abs(flat.roll - pose.roll) / 2


def test_a_vector_is_the_same_on_every_machine():
    histograms = (np.arange(CELLS * CELL_BINS) ** 2 % 11).astype(np.uint8)
    digest = hashlib.sha256(PROFILE.vector(histograms).tobytes()).hexdigest()[:12]
    # New weights change both. A change to the second alone needs a new CODE_VERSION.
    assert (PROFILE.version, digest) == ("robust-2-427b7ad8668d", "5d6a56bcf759")


@pytest.mark.parametrize("count", [0, 255])
def test_extreme_counts_give_a_vector(count):
    vector = PROFILE.vector(np.full(CELLS * CELL_BINS, count, np.uint8))
    assert vector.dtype == np.int8
    assert np.abs(vector).max() == (127 if count else 0)


@pytest.mark.parametrize("seed", [0, 1])
def test_cell_shares_add_up_to_the_distance(seed):
    a, b = PROFILE.histograms(texture(0)), PROFILE.histograms(texture(seed))
    shares = PROFILE.cell_shares(a, b)
    assert shares.shape == (ROWS, 2 * COLUMNS)
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(PROFILE.distances(PROFILE.vector(a), [PROFILE.vector(b)])[0])
    explained = PROFILE.explain(texture(0), b)
    assert explained.pattern.shape == explained.face.shape


def test_stored_forms_are_read_back_and_checked():
    histograms = PROFILE.histograms(texture(0))
    vector = PROFILE.vector(histograms)
    assert np.array_equal(PROFILE.vector(PROFILE.read_histograms(histograms.tobytes())), vector)
    assert np.array_equal(PROFILE.read_vector(vector.tobytes()), vector)
    for read in (PROFILE.read_histograms, PROFILE.read_vector):
        with pytest.raises(ValueError, match="bytes"):
            read(b"abc")
    with pytest.raises(ValueError, match="aligned face"):
        PROFILE.histograms(texture(0, (100, 100)))
    assert pickle.loads(pickle.dumps(PROFILE)) == PROFILE


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 6_500_000


def test_training_keeps_identity_and_drops_what_varies():
    rng, labels = np.random.default_rng(0), np.arange(600) // 3
    # Identity; then a stronger direction that differs within a person; then one that a variation changes.
    features = rng.standard_normal((200, 3))[labels] * [1, 2, 2] + rng.standard_normal((600, 3)) * [
        0.1,
        3,
        0.1,
    ]
    varied = features + rng.standard_normal((600, 3)) * [0, 0, 4]
    best = discriminants(features.astype(np.float32), labels, [(1, varied.astype(np.float32))], 1, 0.01)
    assert abs(best[0, 0]) / np.linalg.norm(best) > 0.99


def test_trust_is_learned_for_cells_that_show_the_face():
    rng = np.random.default_rng(0)
    faces = rng.standard_normal((900, 12))
    hidden = rng.standard_normal((900, 12)) + 6 * np.eye(12)[-1]
    weights = fit_trust(np.array([faces, hidden], np.float32), np.eye(12, 8, dtype=np.float32))

    def trust(cells):
        return np.median(cells @ weights[:-2] + np.linalg.norm(cells, axis=1) * weights[-2] + weights[-1])

    assert trust(faces) == pytest.approx(1, abs=0.05)
    assert trust(hidden) < 0


def unit(rows):
    return rows / np.linalg.norm(rows.astype(float), axis=-1, keepdims=True)


def test_the_cohort_holds_nobodys_vector():
    rng = np.random.default_rng(0)
    kinds = rng.standard_normal((4, PROFILE.dimensions))
    people = unit(0.4 * kinds[np.arange(1000) % 4] + rng.standard_normal((1000, PROFILE.dimensions)))
    directions = (people * DIRECTION_LENGTH).astype(np.int16)
    cohort = fit_cohort(directions, np.arange(100), rng)
    assert (unit(cohort.types) @ people.T).max() < 0.8


def test_impostors_lie_as_far_apart_in_one_group_as_in_another():
    groups = (described(shared("fairface") / group, PROFILE) for group in ("black", "east-asian", "white"))
    tails = [np.quantile(pair_distances(people, PROFILE)[1], 0.001) for people in groups]
    assert min(tails) > 0.77
    assert max(tails) - min(tails) < 0.03


def test_fairface_validation_photos_are_not_trained_on():
    training, validation = (cohort_photos(shared("fairface"), validation=held) for held in (False, True))
    assert [len(paths) for paths in validation.values()] == [300] * 7
    assert all(paths and not set(paths) & set(validation[group]) for group, paths in training.items())


@pytest.fixture(scope="module")
def strangers():
    """One face of each of ORL's 40 people."""
    return [next(iter(photos.values()))[0] for photos in find_faces(shared("orl")).values()]


@pytest.mark.parametrize("vary", [vary for vary, _ in VARIATIONS])
def test_a_variation_changes_the_face_and_follows_its_seed(strangers, vary):
    portrait = Portrait.of_crop(strangers[0].crop)
    first, again, other = (vary(portrait, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (first.shape, first.dtype) == (FACE_SHAPE, np.uint8)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("kind", COVERS)
@pytest.mark.parametrize("style", range(3))
def test_strangers_under_the_same_cover_stay_apart(strangers, kind, style):
    crops = (
        replace(face.crop, pixels=covered(face.crop.pixels, face.pose, kind, style)) for face in strangers
    )
    vectors = [describe(Face(crop), PROFILE).vector for crop in crops]
    distances = np.concatenate(
        [PROFILE.distances(vectors[at], vectors[:at]) for at in range(1, len(vectors))]
    )
    assert np.quantile(distances, 0.03) > 0.62


@pytest.mark.parametrize("kind", COVERS)
def test_a_cover_lowers_the_threshold_only_when_both_faces_wear_it(strangers, kind):
    crops = (replace(face.crop, pixels=covered(face.crop.pixels, face.pose, kind, 0)) for face in strangers)
    wearing = [describe(Face(crop), PROFILE).vector for crop in crops]
    bare = [describe(face, PROFILE).vector for face in strangers]
    matcher = Matcher(Gallery(PROFILE))

    def usual_threshold(probes, samples):
        pairs = zip(probes[1:], samples, strict=False)
        return np.median([matcher.threshold(matcher.weigh(a, [b], []), 0.005) for a, b in pairs])

    for probes, samples in ((bare, bare), (bare, wearing), (wearing, bare)):
        assert usual_threshold(probes, samples) == pytest.approx(PROFILE.rule.base)
    assert usual_threshold(wearing, wearing) < PROFILE.rule.base - 0.03


def test_the_shipped_parts_fit_the_vectors_and_take_an_empty_one():
    assert parts().directions.shape == (2, DIRECTIONS, PROFILE.dimensions)
    assert parts().hidden(np.zeros(PROFILE.dimensions, np.int8)) == (1, 1)


def test_fitted_parts_tell_which_values_a_vector_lacks():
    rows = np.random.default_rng(0).standard_normal((3, 2000, 2 * DIRECTIONS))
    rows[1, :, :DIRECTIONS] *= 0.5
    rows[2, :, DIRECTIONS:] *= 0.5
    rows /= np.linalg.norm(rows, axis=2, keepdims=True)
    fitted = fit_parts(*rows)
    bare, no_mouth, no_eyes = (
        np.mean([fitted.hidden(vector) for vector in np.round(200 * some[:200]).astype(np.int8)], axis=0)
        for some in rows
    )
    assert np.abs(bare).max() < 0.05
    assert no_mouth[0] > 0.5 > 0 > no_mouth[1]
    assert no_eyes[1] > 0.5 > 0 > no_eyes[0]
