"""OpenCV's side of benchmarks/engine.py, run by the interpreter that has opencv-contrib.

It is also the home of the stopwatch, so that both sides are timed by the same code.
"""

import pickle
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

REPEATS = 3


def seconds_each(function: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    """This thread's processor time for a call: the best of a few for each input, averaged over the inputs."""
    return float(seconds_by_run(function, inputs).min(axis=0).mean())


def seconds_by_run(function: Callable[[Any], object], inputs: Sequence[Any]) -> Any:
    """This thread's processor time for each call, shape (repeats, inputs).

    Each repeat goes through all the inputs, so that none finds its own data still in the cache.
    """
    function(inputs[0])
    seconds = np.empty((REPEATS, len(inputs)))
    for repeat, number in np.ndindex(seconds.shape):
        start = time.thread_time()
        function(inputs[number])
        seconds[repeat, number] = time.thread_time() - start
    return seconds


def measure(gallery: list[Any], probes: list[Any], people: list[int]) -> dict[str, Any]:
    create = cv2.face.LBPHFaceRecognizer_create  # type: ignore[attr-defined]
    model, scratch, label = create(), create(), np.zeros(1, np.int32)
    model.train(gallery, np.array(people, np.int32))
    extraction = seconds_each(lambda face: scratch.train([face], label), probes)
    predicting = seconds_by_run(model.predict, probes)
    return {
        "extraction": extraction,
        "predict": float(predicting.min(axis=0).mean()),
        "predict_runs": predicting.mean(axis=1).tolist(),
        "predictions": [model.predict(face) for face in probes],
        "bytes": len(gallery) * scratch.getHistograms()[0].nbytes,
    }


if __name__ == "__main__":
    cv2.setNumThreads(1)
    pickle.dump(measure(**pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
