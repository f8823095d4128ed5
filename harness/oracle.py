"""OpenCV's own LBPH, run in the interpreter that ORACLE_PYTHON names.

The contrib wheel also installs `cv2`, so it cannot share an environment with the service.

    reply = oracle.run(train=faces, labels=[1, 1, 2], predict=probes, radius=2)
    reply.predictions  # [(label, distance), ...]
"""

import os
import pickle
import subprocess
from pathlib import Path
from types import SimpleNamespace

from harness.data import missing

WORKER = Path(__file__).with_name("oracle_worker.py")


def run(**job):
    """Make one recognizer and put it through these steps, each optional, in this order.

    radius, neighbors, grid_x, grid_y, threshold: its parameters
    load: a model file to read
    train, labels: grey faces, and their labels (0, 1, 2... if left out)
    names: {label: text}
    save: a model file to write
    predict: grey faces

    The reply has `parameters`, `threshold`, `histograms`, `labels`, `names`, `predictions`, and
    `distances` (for each probe, to each sample).
    """
    return run_all([job])[0]


def run_all(jobs):
    """Several jobs for the price of one start."""
    python = os.environ.get("ORACLE_PYTHON")
    if not python:
        missing("needs ORACLE_PYTHON, a Python with opencv-contrib-python-headless")
    done = subprocess.run([python, "-I", WORKER], input=pickle.dumps(jobs), capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
    return [SimpleNamespace(**reply) for reply in pickle.loads(done.stdout)]
