"""The robust profile's parts, and the code that trains them."""

import pickle
from dataclasses import replace
from importlib.util import find_spec
from itertools import pairwise

import cv2
import numpy as np
import pytest

from app.lbph.robust.frontal import Head, frontal_face
from app.lbph.robust.histograms import BINS, CELL_BINS, CELLS, CHANNELS, COLUMNS, FACE_SHAPE, ROWS, UNSEEN
from app.lbph.robust.profile import WEIGHTS, RobustProfile
from app.matching.cosine_profile import DIMENSIONS, Cohort, as_vector
from app.services.pipeline import describe
from app.vision.face import Face
from app.vision.geometry import CANONICAL, Similarity
from harness.data import missing, shared
from training.cohort import fit_cohort
from training.covers import COVERS, covered
from training.face_sets import find_faces
from training.photos import cohort_photos, evaluation_names
from training.portraits import Portrait, made_up
from training.variations import varied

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


@pytest.mark.parametrize("count", [0, 255])
def test_extreme_counts_give_a_vector(count):
    vector = PROFILE.vector(np.full(CELLS * CELL_BINS, count, np.uint8))
    assert vector.dtype == np.int8
    assert np.abs(vector).max() == 127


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
    assert WEIGHTS.stat().st_size < 6_000_000 - PROFILE.file("cohort.npz").stat().st_size


def unit(rows):
    return rows / np.linalg.norm(rows.astype(float), axis=-1, keepdims=True)


def test_the_cohort_holds_nobodys_vector():
    rng = np.random.default_rng(0)
    kinds = rng.standard_normal((4, DIMENSIONS))
    people = unit(0.4 * kinds[np.arange(1000) % 4] + rng.standard_normal((1000, DIMENSIONS)))
    cohort = Cohort.of(*fit_cohort([people]))
    assert (unit(cohort.averages) @ people.T).max() < 0.8
    typical, unusual = as_vector(kinds[0]), as_vector(rng.standard_normal(DIMENSIONS))
    assert cohort.crowding(typical, typical) > 0 > cohort.crowding(unusual, unusual)


def test_fairface_validation_photos_are_not_trained_on():
    training, validation = (cohort_photos(shared("fairface"), validation=held) for held in (False, True))
    assert [len(paths) for paths in validation.values()] == [300] * 7
    assert all(paths and not set(paths) & set(validation[group]) for group, paths in training.items())
    assert len(evaluation_names(shared("fairface").parent)) >= 2300


@pytest.fixture(scope="module")
def strangers():
    """One face of each of ORL's 40 people."""
    return [next(iter(photos.values()))[0] for photos in find_faces(shared("orl")).values()]


@pytest.fixture(scope="module")
def portraits(strangers):
    return [Portrait.of_landmarks(face.crop.pixels, face.landmarks) for face in strangers]


@pytest.mark.parametrize("seed", range(10))
def test_a_variation_changes_the_face_and_follows_its_seed(portraits, seed):
    first, again, other = (varied(portraits[0], np.random.default_rng(at)) for at in (seed, seed, seed + 10))
    assert (first.shape, first.dtype) == (FACE_SHAPE, np.uint8)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_made_up_person_is_none_of_the_real_ones(portraits):
    real = [PROFILE.describe(portrait.frontal()).vector for portrait in portraits]
    made = [
        PROFILE.describe(one.frontal()).vector for one in made_up(portraits, 20, np.random.default_rng(0))
    ]
    assert np.median([PROFILE.distances(vector, real).min() for vector in made]) > 0.2


def test_the_network_that_runs_is_the_one_that_learned(portraits):
    if not find_spec("torch"):
        missing("needs the extra `train`")
    from training.student import Student

    counts = np.array([PROFILE.histograms(one.frontal()).reshape(CELLS, CELL_BINS) for one in portraits[:8]])
    student = Student(counts, DIMENSIONS)
    network = student.network(np.zeros(DIMENSIONS, np.float32), np.eye(DIMENSIONS, dtype=np.float32))
    learned, run = unit(student(counts).detach().numpy()), unit(np.array(list(map(network, counts))))
    assert (learned * run).sum(axis=1).min() > 0.999


@pytest.mark.parametrize("kind", COVERS)
@pytest.mark.parametrize("style", range(3))
def test_strangers_under_the_same_cover_are_more_crowded_than_bare_ones(strangers, kind, style):
    crops = (
        replace(face.crop, pixels=covered(face.crop.pixels, face.pose, kind, style)) for face in strangers
    )

    def crowding(faces):
        vectors = [describe(face, PROFILE).vector for face in faces]
        return np.median([PROFILE.crowding(a, b, PROFILE.scale(b)) for a, b in pairwise(vectors)])

    assert crowding(map(Face, crops)) > crowding(strangers)
