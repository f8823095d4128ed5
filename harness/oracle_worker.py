"""The far side of harness/oracle.py: pickled jobs on stdin, pickled replies on stdout."""

import pickle
import sys

import cv2
import numpy as np


def run(load=None, train=(), labels=None, names=None, save=None, predict=(), **parameters):
    model = cv2.face.LBPHFaceRecognizer_create(**parameters)
    if load:
        model.read(str(load))
    if len(train):
        model.update(list(train), np.array(range(len(train)) if labels is None else labels, np.int32))
    for label, name in (names or {}).items():
        model.setLabelInfo(label, name)
    if save:
        model.write(str(save))
    histograms = [histogram.ravel() for histogram in model.getHistograms()]
    labels = model.getLabels().ravel().tolist() if histograms else []
    return {
        "parameters": (model.getRadius(), model.getNeighbors(), model.getGridX(), model.getGridY()),
        "threshold": model.getThreshold(),
        "histograms": histograms,
        "labels": labels,
        "names": {label: model.getLabelInfo(label) for label in labels if model.getLabelInfo(label)},
        "predictions": [model.predict(face) for face in predict],
        "distances": [distances(model, face) for face in predict],
    }


def distances(model, face):
    collector = cv2.face.StandardCollector_create()
    model.predict_collect(face, collector)
    return [distance for _, distance in collector.getResults(False)]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    pickle.dump([run(**job) for job in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
