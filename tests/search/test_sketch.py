"""Search is exact only if no bound exceeds its distance, and fast only if bounds come close."""

import os
import subprocess
import sys

import numpy as np
import pytest

from app.lbph.classic.profile import ClassicProfile
from app.search.cosine import cosine_distances
from app.search.histograms.distances import TERMS, Metric
from app.search.histograms.sketch import Sketch
from app.search.histograms.sparse import to_sparse
from harness.data import ROOT
from tests.lbph.synthetic import picture


def write(sketch, samples):
    for slot, counts in enumerate(samples):
        sketch.write(slot, to_sparse(counts))


def bounds_and_distances(profile, faces, usual_area, planes, copies=1):
    samples = [profile.histograms(face) for face in faces]
    metric = Metric(profile.metric, profile.grid_x * profile.grid_y, 2**profile.neighbors)
    sketch = Sketch(metric, usual_area, planes)
    write(sketch, samples * copies)
    bounds = [sketch.lower_bounds(probe.astype(np.uint32), len(samples) * copies) for probe in samples]
    return np.array(bounds), np.tile([profile.distances(probe, samples) for probe in samples], copies)


@pytest.mark.parametrize("metric", TERMS)
@pytest.mark.parametrize("parameters", [(1, 8, 8, 8), (1, 1, 1, 1), (2, 12, 2, 2), (1, 4, 20, 20)], ids=str)
@pytest.mark.parametrize("usual_area", [1, 144, 10**6])
@pytest.mark.parametrize("planes", [1, 2])
def test_no_bound_exceeds_its_distance(metric, parameters, usual_area, planes):
    noise = np.random.default_rng(0).integers(0, 256, (150, 150), np.uint8)
    faces = [picture(size, size) for size in (22, 23, 100, 101, 300)] + [noise, noise * 0]
    bounds, distances = bounds_and_distances(ClassicProfile(*parameters, metric), faces, usual_area, planes)
    assert (bounds <= distances).all()


@pytest.mark.parametrize("metric", TERMS)
@pytest.mark.parametrize("planes", [1, 2])
def test_no_bound_exceeds_its_distance_for_any_pair_of_counts(metric, planes):
    # With two bins, no slack elsewhere can hide a table that is too high.
    random, two_bins = np.random.default_rng(0), Metric(metric, cells=1, patterns=2)
    areas = [144] * 145 + random.integers(1, 2000, 100).tolist()
    firsts = [*range(145), *(random.integers(area + 1) for area in areas[145:])]
    samples = [np.array([first, area - first], np.uint16) for first, area in zip(firsts, areas, strict=True)]
    sketch = Sketch(two_bins, usual_area=144, planes=planes)
    for extent in (20, 145, len(samples)):  # the levels' ranges widen on the way
        write(sketch, samples[:extent])
        for probe in samples:
            bounds = sketch.lower_bounds(probe.astype(np.uint32), extent)
            assert (bounds <= two_bins.distances(probe, samples[:extent])).all()
        for slot in range(extent):
            sketch.wipe(slot, to_sparse(samples[slot]))


@pytest.mark.parametrize("metric", TERMS)
@pytest.mark.parametrize("planes", [1, 2])
def test_bounds_come_close_in_every_block(metric, planes):
    profile = ClassicProfile(metric=metric, grid_x=4, grid_y=4)
    faces = [picture(seed, 50) for seed in range(23)]
    bounds, distances = bounds_and_distances(profile, faces, usual_area=144, planes=planes, copies=200)
    assert (bounds <= distances).all()
    assert (bounds == np.tile(bounds[:, :23], 200)).all()
    assert bounds.sum() > 0.6 * distances.sum()


def some_bounds():
    samples = [ClassicProfile().histograms(picture(seed)).astype(np.uint32) for seed in range(7)]
    sketch = Sketch(Metric("chi_square", 64, 256), usual_area=144)
    write(sketch, samples * 20)
    vectors = list(np.random.default_rng(0).integers(-128, 128, (7, 75), np.int8))
    return sketch.lower_bounds(samples[0], 140).round(6).tolist(), cosine_distances(
        vectors[0], vectors
    ).tolist()


def test_a_processor_without_avx2_gives_the_same_bounds(tmp_path):
    script = "from tests.search.test_sketch import some_bounds; print(some_bounds())"
    generic = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=generic, cwd=ROOT, text=True)
    assert printed.strip() == str(some_bounds())
