import numpy as np

from app.vision.aligning.aligner import load_aligner
from app.vision.geometry import Similarity
from harness.data import shared
from harness.pictures import paths, read
from training import aligner
from training.augment import degrade
from training.photos import labelled_photos, validation_people


def test_the_validation_people_are_left_out():
    excluded = validation_people(shared("lfw-pairs.csv"))
    kept = labelled_photos(shared("lfw"), excluded)
    assert excluded
    assert kept.keys() == labelled_photos(shared("lfw")).keys() - excluded


def test_degrading_follows_its_seed():
    face = read(paths("orl")[0]).grey()
    first, again, other = (degrade(face, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_same_seed_gives_the_same_usable_weights(tmp_path, monkeypatch):
    brief = {name: stage._replace(steps=2) for name, stage in aligner.STAGES.items()}
    monkeypatch.setattr(aligner, "STAGES", brief)
    all_but_a_few = set(list(labelled_photos(shared("lfw")))[4:])
    files = [tmp_path / "first.npz", tmp_path / "again.npz"]
    for out in files:
        aligner.train_aligner(shared("lfw"), shared("lfw-landmarks.csv"), all_but_a_few, seed=3, out=out)
    assert files[0].read_bytes() == files[1].read_bytes()
    pixels = read(paths("orl")[0]).grey()
    assert np.isfinite(load_aligner(files[0]).landmarks(pixels, Similarity(1, 0))).all()
