"""The service beside OpenCV's own recognizer, on real faces."""

import cv2
import pytest

from harness import oracle
from harness.data import photos_by_person
from tests.calls import everyone, ok, send
from tests.pictures import encoded

PARAMETERS = {"radius": 2, "neighbors": 6, "grid_x": 7, "grid_y": 5}


@pytest.fixture(scope="module")
def faces():
    """Training faces of mixed sizes, their labels, and probes."""
    people = [
        [cv2.imread(str(path), 0) for path in paths] for paths in list(photos_by_person("orl").values())[:8]
    ]
    train = [face for own in people for face in (own[0], cv2.resize(own[1], (150, 170)))]
    return train, [label // 2 * 10 for label in range(len(train))], [own[2] for own in people]


def nearest(http, probes, **options):
    replies = (ok(send(http, "/identify", encoded(probe), detect=False, **options)) for probe in probes)
    return [
        (reply["candidates"][0]["person_id"], pytest.approx(reply["distance"], rel=1e-5)) for reply in replies
    ]


@pytest.mark.parametrize("parameters", [{}, PARAMETERS])
@pytest.mark.classic
def test_distances_over_http_equal_predict(http, faces, parameters):
    train, labels, probes = faces
    ok(http.patch("/collections/default", json={"face_size": None, **parameters}))
    for face, label in zip(train, labels, strict=True):
        ok(send(http, "/enroll", encoded(face), person_id=label, detect=False, force=True), 201)
    theirs = oracle.run(train=train, labels=labels, predict=probes, **parameters).predictions
    assert [(str(label), distance) for label, distance in theirs] == nearest(http, probes)


@pytest.mark.parametrize("suffix", ["yml", "xml"])
def test_a_model_goes_in_and_comes_out(start, lbph, faces, tmp_path, suffix):
    train, labels, probes = faces
    names = {0: "José", 10: "twin", 20: "twin", 30: "40"}
    path = str(tmp_path / f"trainer.{suffix}")
    model = oracle.run(
        train=train, labels=labels, names=names, save=path, predict=probes, threshold=500, **PARAMETERS
    )
    assert "threshold 500" in lbph("import", path, "--collection", "old").out
    assert "16 already present" in lbph("import", path, "--collection", "old").out

    http = start()
    collection = ok(http.get("/collections/old"))
    assert collection.items() >= (PARAMETERS | {"face_size": None, "threshold": None}).items()
    ids = {
        person["metadata"]["opencv_label"]: person["person_id"] for person in everyone(http, collection="old")
    }
    assert ids == {label: str(label) for label in labels} | {0: "José"}
    assert [(ids[label], distance) for label, distance in model.predictions] == nearest(
        http, probes, collection="old"
    )

    out = str(tmp_path / f"ours.{suffix}")
    assert lbph("export", out, "--collection", "old", "--format", "opencv").status == 0
    again = oracle.run(load=out, predict=probes)
    assert (again.predictions, again.names[0]) == (model.predictions, "José")
