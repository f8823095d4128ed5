"""The network against OpenCV's own reading of the same file."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from app.host.model_files import SFACE
from app.neural.kernels import LEVELS, quantise
from app.neural.profile import NeuralProfile
from app.vision.decoding.photo import open_photo
from app.vision.finding.finder import FaceFinder
from harness.data import ROOT, photos_by_person


@pytest.fixture(scope="module")
def faces():
    """Real faces, and the same in the dark, which is hardest on the rounding."""
    photos = [own[0] for own in photos_by_person("caltech").values()][:4]
    real = [FaceFinder(None).find(open_photo(path.read_bytes(), 10**7))[0].aligned() for path in photos]
    return real + [face // 8 for face in real]


def test_vectors_are_those_of_opencv(model_dir, faces):
    theirs = cv2.FaceRecognizerSF.create(str(model_dir / SFACE.file), "")
    for face in faces:
        expected = theirs.feature(np.dstack([face] * 3))[0]
        vector = NeuralProfile(model_dir).describe(face).vector.astype(float)
        assert 1 - vector @ expected / np.linalg.norm(vector) / np.linalg.norm(expected) < 0.003


def test_threads_that_share_the_network_get_the_same_vectors(model_dir, faces):
    describe = NeuralProfile(model_dir).histograms
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(describe, faces * 3)), [describe(face) for face in faces] * 3)


def test_the_runtime_sends_no_telemetry(model_dir, tmp_path):
    """With telemetry on, ONNX Runtime would leave a device id in the home folder."""
    code = (
        "import os, pathlib, sys\n"
        "def check(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'onnxruntime':\n"
        "        assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
        "sys.addaudithook(check)\n"
        "from app.neural.profile import NeuralProfile\n"
        "NeuralProfile(pathlib.Path(sys.argv[1])).load()\n"
    )
    environment = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT), "PATH": os.defpath}
    subprocess.run([sys.executable, "-c", code, model_dir], env=environment, check=True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@given(arrays(np.float32, (3, 40), elements=st.floats(-1000, 1000, width=32)))
def test_levels_stay_in_range_and_within_half_a_step(rows):
    levels, lows, steps = quantise(rows)
    assert levels.max() <= LEVELS
    assert (np.abs(lows[:, None] + levels * steps[:, None] - rows) <= 0.501 * steps[:, None]).all()
