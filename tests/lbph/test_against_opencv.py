import cv2
import numpy as np
import pytest

from app.lbph.classic.profile import ClassicProfile
from app.search.index import Entry
from harness import oracle
from harness.data import photos_by_person
from tests.lbph.synthetic import picture, retaken

# radius, neighbors, grid_x, grid_y
PARAMETERS = [
    (1, 8, 8, 8),
    (2, 8, 16, 16),
    (3, 12, 4, 6),
    (4, 16, 2, 2),
    (1, 4, 1, 1),
    (2, 7, 5, 3),
    (16, 10, 3, 3),
]


def job(parameters, train, predict):
    names = ("radius", "neighbors", "grid_x", "grid_y")
    return {**dict(zip(names, parameters, strict=True)), "train": train, "predict": predict}


def assert_agrees(profile, faces, probes, reply):
    samples = [profile.histograms(face) for face in faces]
    for counts, theirs in zip(samples, reply.histograms, strict=True):
        assert profile.normalised(counts).tobytes() == theirs.tobytes()
        assert profile.normalised(profile.from_normalised(theirs)).tobytes() == theirs.tobytes()
    index = profile.new_index()
    index.add([Entry(number, number, counts) for number, counts in enumerate(samples)])
    for face, (label, _), distances in zip(probes, reply.predictions, reply.distances, strict=True):
        probe = profile.histograms(face)
        np.testing.assert_allclose(profile.distances(probe, samples), distances, rtol=1e-6, atol=0)
        assert index.nearest(probe, 1)[0].person == label


@pytest.mark.parametrize("parameters", PARAMETERS, ids=str)
def test_histograms_are_bit_identical_and_distances_agree(parameters):
    sizes = [(100, 100), (112, 92), (41, 67), (300, 280)]
    noise = np.random.default_rng(0).integers(0, 256, (80, 80), np.uint8)
    # In flat and evenly sloping regions every neighbour ties with the centre, and rounding alone decides.
    every_grey = np.kron(np.arange(256, dtype=np.uint8).reshape(16, 16), np.ones((36, 36), np.uint8))
    slope = np.add.outer(np.arange(120), np.arange(120)).astype(np.uint8)
    faces = [picture(seed, *size) for seed, size in enumerate(sizes)]
    faces += [noise, noise % 2, every_grey, slope, np.full((64, 64), 255, np.uint8), faces[0]]
    one_pixel_changed = faces[3].copy()
    one_pixel_changed[150, 150] ^= 128
    probes = [faces[0], retaken(faces[1], 0), one_pixel_changed, picture(9, 150)]
    reply = oracle.run(**job(parameters, faces, probes))
    assert_agrees(ClassicProfile(*parameters, face_size=None), faces, probes, reply)


def test_real_faces_get_the_same_answers():
    people = [
        [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths[:4]]
        for paths in photos_by_person("orl").values()
    ]
    faces, probes = [face for photos in people for face in photos[:3]], [photos[3] for photos in people]
    assert_agrees(ClassicProfile(face_size=None), faces, probes, oracle.run(train=faces, predict=probes))
