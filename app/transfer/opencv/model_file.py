"""OpenCV's LBPH model files (`trainer.yml`, or the same as XML), in and out.

OpenCV is given only text, since it cannot open every path on Windows, and says nothing when a write fails.
"""

import gzip
import multiprocessing
import re
import sys
import zlib
from collections.abc import Iterable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import cv2
import numpy as np

from app.errors import Refusal
from app.kernels.arrays import Histograms
from app.lbph.classic.profile import ClassicProfile

_PARAMETERS = ("radius", "neighbors", "grid_x", "grid_y")
_NO_THRESHOLD = sys.float_info.max
_OTHER_MODELS = {"eigenvectors": "an Eigenfaces or Fisherfaces model", "stages": "a face detector's cascade"}
_CUT = "cut here"


class OpenCVModel(NamedTuple):
    """`labels` and `histograms` go in pairs, in the file's order. `names` may cover any of the labels."""

    profile: ClassicProfile
    threshold: float | None
    labels: list[int]
    names: dict[int, str]
    histograms: list[Histograms]


def read_model_in_subprocess(path: Path) -> OpenCVModel:
    """Run `read_model` in a process of its own, because a deeply nested file crashes OpenCV's parsers."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(read_model, path).result()
        except BrokenProcessPool:
            raise _unreadable(path, "It is nested too deeply, or is too large for the memory.") from None


def read_model(path: Path) -> OpenCVModel:
    """Return the LBPH model in a file. Raise Refusal, with the cause, for anything but a whole one."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.read()
        if text.endswith("="):  # OpenCV 4.10 crashes on XML that is cut there
            raise EOFError
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        del text  # which is a large part of the memory in use
        return _model(_model_node(storage))
    except UnicodeError:
        cause = "It is not OpenCV's YAML or XML, or its names are not in UTF-8."
    # The bindings report a failure inside a constructor as SystemError.
    except (cv2.error, SystemError, EOFError, gzip.BadGzipFile, zlib.error):
        cause = "It is cut short or damaged, or is not OpenCV's YAML or XML."
    except OSError as error:
        cause = f"{error.strerror}."
    except (ValueError, Refusal) as error:
        cause = str(error)
    raise _unreadable(path, cause)


def _unreadable(path: Path, cause: str) -> Refusal:
    what = "is no export (unpack a compressed one first), and cannot be read as an OpenCV LBPH model"
    return Refusal("invalid_request", f"{path.name} {what}. {cause}")


def _model(root: cv2.FileNode) -> OpenCVModel:
    radius, neighbors, grid_x, grid_y = (_whole_number(root, name) for name in _PARAMETERS)
    profile = ClassicProfile(radius, neighbors, grid_x, grid_y, face_size=None)
    if not root.getNode("labels").isMap():
        raise ValueError("It ends before its labels, so it is probably cut short.")
    matrices, column = _items(root, "histograms"), root.getNode("labels").mat()
    labels = [] if column is None else [int(label) for label in column.ravel()]
    if len(matrices) != len(labels):
        raise ValueError(f"It has {len(matrices)} histograms but {len(labels)} labels.")
    histograms = [profile.from_normalised(np.asarray(matrix.mat(), np.float32)) for matrix in matrices]
    nodes = {_whole_number(item, "label"): item.getNode("value") for item in _items(root, "labelsInfo")}
    if not all(node.isString() for node in nodes.values()):
        raise ValueError("One of its names is missing or is not text.")
    names, limit = {label: node.string() for label, node in nodes.items()}, root.getNode("threshold")
    threshold = limit.real() if (limit.isReal() or limit.isInt()) and limit.real() < _NO_THRESHOLD else None
    return OpenCVModel(profile, threshold, labels, names, histograms)


def _model_node(storage: cv2.FileStorage) -> cv2.FileNode:
    """Older files have the model's fields at the top, with no key above them."""
    for node in (storage.root(), storage.getFirstTopLevelNode()):
        fields = node.keys() if node.isMap() else ()
        if "radius" in fields:
            return node
        for field in _OTHER_MODELS.keys() & fields:
            raise ValueError(f"It is {_OTHER_MODELS[field]}.")
    raise ValueError("It has no LBPH parameters.")


def _whole_number(parent: cv2.FileNode, name: str) -> int:
    node = parent.getNode(name)
    if not node.isInt():
        raise ValueError(f"Its {name} is missing or is not a whole number.")
    return int(node.real())


def _items(parent: cv2.FileNode, name: str) -> list[cv2.FileNode]:
    node = parent.getNode(name)
    return [node.at(position) for position in range(node.size())] if node.isSeq() else []


def write_model(
    path: Path,
    profile: ClassicProfile,
    samples: Iterable[tuple[int, Histograms]],
    names: dict[int, str],
    threshold: float | None,
) -> None:
    """Write (label, histograms) pairs as they come: XML if `path` ends in .xml, otherwise YAML.

    A model's text is too large to hold, so the file is pieced together from models of one sample each.
    """
    is_xml = path.name.lower().removesuffix(".gz").endswith(".xml")
    model, labels = OpenCVModel(profile, threshold, [], {}, []), []
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8", newline="") as file:
        file.write(_sections(model, is_xml)[0])
        for label, histograms in samples:
            labels.append(label)
            model = model._replace(histograms=[histograms])
            file.write(_sections(model, is_xml)[1])
        file.write(_sections(model._replace(labels=labels, names=names), is_xml)[2])


def _sections(model: OpenCVModel, is_xml: bool) -> list[str]:
    """Return a model's text in three parts: before its histograms, the histograms, and after them."""
    storage = cv2.FileStorage(".xml" if is_xml else ".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.startWriteStruct("opencv_lbphfaces", cv2.FILE_NODE_MAP)
    storage.write("threshold", _NO_THRESHOLD if model.threshold is None else float(model.threshold))
    for parameter in _PARAMETERS:
        storage.write(parameter, getattr(model.profile, parameter))
    storage.startWriteStruct("histograms", cv2.FILE_NODE_SEQ)
    storage.writeComment(_CUT)
    for histograms in model.histograms:
        storage.write("", model.profile.normalised(histograms).reshape(1, -1))
    storage.writeComment(_CUT)
    storage.endWriteStruct()
    storage.write("labels", np.array(model.labels, np.int32).reshape(-1, 1))
    storage.startWriteStruct("labelsInfo", cv2.FILE_NODE_SEQ)
    for label, name in sorted(model.names.items()):
        storage.startWriteStruct("", cv2.FILE_NODE_MAP)
        storage.write("label", label)
        storage.write("value", _quoted(name, is_xml))
        storage.endWriteStruct()
    return re.split(f"(?m)^.*{_CUT}.*\n", storage.releaseAndGetString(), maxsplit=2)


def _quoted(name: str, is_xml: bool) -> str:
    """OpenCV writes text that is already in quotes as it stands. Its own quoting loses some names."""
    if is_xml:
        return '"' + escape(name, {'"': "&quot;", "'": "&apos;"}) + '"'
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
