"""Both indexes against a plain search."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from app.lbph.classic.profile import ClassicProfile
from app.search.cosine import CosineIndex, cosine_distances
from app.search.histograms.distances import TERMS
from app.search.index import Entry
from tests.lbph.synthetic import picture, retaken
from tests.search import plain


@cache
def space_named(name):
    """An index's maker, its distance, and 240 vectors in families of near relatives."""
    if name == "cosine":
        random = np.random.default_rng(0)
        vectors = random.integers(-100, 100, (60, 1, 72)) + random.integers(-9, 9, (60, 4, 72))
        vectors[0, 0] = 0
        vectors = list(vectors.astype(np.int8).reshape(-1, 72))
        return SimpleNamespace(new_index=lambda: CosineIndex(72), distances=cosine_distances, vectors=vectors)
    metric, _, mixed = name.partition("/")
    profile = ClassicProfile(metric=metric, grid_x=3, grid_y=2, face_size=None)
    sizes = [12, 40, 41, 90, 200] if mixed else [40]
    faces = [picture(seed, sizes[seed % len(sizes)]) for seed in range(60)]
    vectors = [profile.histograms(retaken(face, take)) for face in faces for take in range(4)]
    vectors[0] = profile.histograms(np.zeros((700, 700) if mixed else (40, 40), np.uint8))
    return SimpleNamespace(new_index=profile.new_index, distances=profile.distances, vectors=vectors)


@pytest.fixture(params=["chi_square/mixed", "cosine"])
def space(request):
    return space_named(request.param)


def filled(space, entries):
    index = space.new_index()
    index.add(entries)
    return index


def one_each(space):
    return [Entry(number, number, vector) for number, vector in enumerate(space.vectors)]


@pytest.mark.parametrize("name", [*TERMS, *(f"{name}/mixed" for name in TERMS), "cosine"])
def test_search_equals_a_plain_one_under_random_adds_and_removes(name):
    space, random = space_named(name), np.random.default_rng(1)
    index, present = space.new_index(), {}
    for step in range(60):
        # Keys mostly rise, but some arrive late and some replace a sample that is present.
        for sample in (keys := (40 * step + random.integers(-60, 40, random.integers(step + 2))).tolist()):
            present[sample] = Entry(sample, int(random.integers(50)), space.vectors[random.integers(240)])
        index.add([present[sample] for sample in keys])
        gone = [sample for sample in present if random.random() < (0.9 if step == 40 else 0.04)]
        index.remove([*gone, *gone, 10**9, -(10**9)])
        present = {sample: entry for sample, entry in present.items() if sample not in gone}
        assert len(index) == len(present)
        for count in (1, 5, 60):
            probe = space.vectors[random.integers(240) if step % 10 else 0]
            assert index.nearest(probe, count) == plain.nearest(
                space.distances, present.values(), probe, count
            )
    for sample, entry in present.items():
        np.testing.assert_array_equal(index.vectors([sample])[0], entry.vector, strict=True)


def test_the_earliest_of_many_identical_samples_wins(space):
    index = filled(space, one_each(space))
    index.remove(range(240))  # so that slots are not in the order of keys
    for start in (1500, 1000):
        index.add([Entry(sample, sample % 400, space.vectors[5]) for sample in range(start, start + 500)])
    for probe in space.vectors[5], space.vectors[9]:
        assert [found.sample for found in index.nearest(probe, 3)] == [1000, 1001, 1002]
        assert [found.sample for found in index.nearest(probe, 10**6)] == list(range(1000, 1400))


def test_one_person_with_thousands_of_samples_hides_no_one(space):
    entries = [Entry(1000 + number, -1, space.vectors[4 + number % 4]) for number in range(3000)]
    entries += one_each(space)[8:]
    probe = space.vectors[6]
    assert filled(space, entries).nearest(probe, 5) == plain.nearest(space.distances, entries, probe, 5)


def test_a_slot_changes_hands_only_between_searches(space, monkeypatch):
    entries, probe, newcomer = one_each(space), space.vectors[6], Entry(1000, 1000, space.vectors[100])
    index = filled(space, entries)
    writer = threading.Thread(target=lambda: (index.remove([6]), index.add([newcomer])))
    search = index._search

    def search_beside_the_writer(*arguments):
        monkeypatch.undo()
        writer.start()
        writer.join(0.1)
        return search(*arguments)

    monkeypatch.setattr(index, "_search", search_beside_the_writer)
    assert index.nearest(probe, 3) == plain.nearest(space.distances, entries, probe, 3)
    writer.join()
    entries[6] = newcomer
    assert index.nearest(probe, 3) == plain.nearest(space.distances, entries, probe, 3)


def test_an_empty_index_finds_no_one(space):
    index, probe = space.new_index(), space.vectors[1]
    assert (index.nearest(probe, 5), len(index), sum(array.nbytes for array in vector_storage(index))) == (
        [],
        0,
        0,
    )
    index.add(one_each(space))
    assert index.nearest(probe, 0) == []
    index.remove(range(240))
    assert index.nearest(probe, 5) == []
    with pytest.raises(KeyError):
        index.vectors([1])


def test_vectors_are_copied_in_and_out(space):
    vector = space.vectors[1].copy()
    index = filled(space, [Entry(1, 1, vector)])
    vector[:] = index.vectors([1])[0][:] = 0
    np.testing.assert_array_equal(index.vectors([1])[0], space.vectors[1])


@pytest.mark.parametrize("spoil", [lambda vector: vector[1:], lambda vector: vector.astype(np.float32)])
def test_a_vector_of_another_kind_changes_nothing(space, spoil):
    index, good = space.new_index(), space.vectors[1]
    with pytest.raises(ValueError):
        index.add([Entry(1, 1, good), Entry(2, 2, spoil(good))])
    with pytest.raises(ValueError):
        index.nearest(spoil(good), 1)
    assert len(index) == 0


def vector_storage(index):
    arrays = [array for array in plain.arrays_within(index) if array is not index._keys]
    return [array for array in arrays if array.ndim >= 2 and array.dtype.kind in "iu"]


def test_removed_vectors_are_wiped_and_their_space_is_reused(space):
    index = filled(space, one_each(space))
    size = sum(array.nbytes for array in vector_storage(index))
    storage = vector_storage(index)
    assert any(array.any() for array in storage)
    index.remove(range(240))
    assert not any(array.any() for array in storage)
    index.add([entry._replace(sample=1000 + entry.sample) for entry in one_each(space)])
    assert sum(array.nbytes for array in vector_storage(index)) == size


def test_growing_leaves_no_copy_of_a_vector_behind(space):
    index = filled(space, one_each(space)[:40])
    storage = vector_storage(index)
    index.add(one_each(space)[40:])
    index.remove(range(240))
    assert not any(array.any() for array in storage)


def test_searches_beside_a_writer_never_misname_or_miss_anyone(space):
    def entry(sample):
        return Entry(sample, sample // 2, space.vectors[sample * 7 % 240])

    lasting = [entry(sample) for sample in range(20)]
    index, searching, done = filled(space, lasting), threading.Barrier(4), threading.Event()

    def search(probe):
        distances = space.distances(probe, space.vectors)
        unbeaten = plain.nearest(space.distances, lasting, probe, 5)
        searching.wait(timeout=60)
        while not done.is_set():
            found = index.nearest(probe, 5)
            assert len({neighbour.person for neighbour in found}) == 5
            for (person, sample, distance), rival in zip(found, unbeaten, strict=True):
                assert (person, distance) == (sample // 2, distances[sample * 7 % 240])
                assert distance <= rival.distance
            np.testing.assert_array_equal(index.vectors([3])[0], lasting[3].vector)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(3) as pool:
        searches = [pool.submit(search, space.vectors[number]) for number in (7, 50, 201)]
        try:
            searching.wait(timeout=60)
            for start in range(100, 4000, 10):  # slots are reused at once, while the index also grows
                index.add([entry(sample) for sample in range(start, start + 10)])
                index.remove(range(start - 10, start - 1))
        finally:
            done.set()
            sys.setswitchinterval(interval)
    for finished in searches:
        finished.result()
