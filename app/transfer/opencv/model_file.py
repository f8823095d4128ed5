"""OpenCV's LBPH model files (`trainer.yml`, or the same as XML), in and out."""

import codecs
import gzip
import multiprocessing
import os
import sys
from collections.abc import Iterable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable
from xml.sax.saxutils import escape

import cv2
import numpy as np

from app.errors import Refusal
from app.kernels.arrays import Floats, Histograms
from app.lbph.classic.profile import ClassicProfile

_ROOT = "opencv_lbphfaces"
_LAST_LINE = "end of model"
_PARAMETERS = ("radius", "neighbors", "grid_x", "grid_y")
_NO_THRESHOLD = sys.float_info.max
_OTHER_MODELS = {
    "eigenvectors": "an Eigenfaces or Fisherfaces model",
    "stages": "a cascade for detecting faces",
}
# The bindings report a failure inside a constructor as SystemError.
_OPENCV_ERRORS = (cv2.error, SystemError)


@runtime_checkable
class OpenCVCompatible(Protocol):
    """A profile whose histograms OpenCV can read. It also has each of `_PARAMETERS`."""

    metric: str

    def normalised(self, histograms: Histograms) -> Floats: ...


@dataclass(frozen=True)
class OpenCVModel:
    """`labels` and `histograms` go in pairs, in the file's order. `names` may cover any of the labels."""

    profile: ClassicProfile
    threshold: float | None
    labels: list[int]
    names: dict[int, str]
    histograms: list[Histograms]


def read_model(path: str | Path) -> OpenCVModel:
    """Return the LBPH model in a file. Raise Refusal, with the cause, for anything but a whole one."""
    path = Path(path)
    try:
        return _model(_open(path))
    except OSError as error:
        cause = f"{error.strerror}."
    except (*_OPENCV_ERRORS, UnicodeError):
        cause = "It is cut short or damaged, or is not OpenCV's YAML or XML."
    except Refusal as refusal:
        cause = refusal.detail
    raise _unreadable(path, cause)


def read_model_apart(path: Path) -> OpenCVModel:
    """Run `read_model` in a process of its own, because a deeply nested file crashes OpenCV's parsers."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(read_model, path).result()
        except BrokenProcessPool:
            raise _unreadable(path, "It is nested too deeply, or is too large for the memory.") from None


def _unreadable(path: Path, cause: str) -> Refusal:
    return Refusal("invalid_request", f"{path.name} cannot be read as an OpenCV LBPH model. {cause}")


def write_model(
    path: str | Path,
    profile: OpenCVCompatible,
    samples: Iterable[tuple[int, Histograms]],
    names: dict[int, str],
    threshold: float | None,
) -> None:
    """Write (label, histograms) pairs as they come: XML if `path` ends in .xml, otherwise YAML.

    `names` is read after the last sample. The file has no place for a metric: OpenCV always uses chi-square.
    """
    path = Path(path)
    path.open("wb").close()  # raises OSError with the reason, where OpenCV would not
    is_xml = path.name.lower().removesuffix(".gz").endswith(".xml")
    style = cv2.FILE_STORAGE_FORMAT_XML if is_xml else cv2.FILE_STORAGE_FORMAT_YAML
    storage = cv2.FileStorage(_literal(path), cv2.FILE_STORAGE_WRITE | style)
    try:
        storage.startWriteStruct(_ROOT, cv2.FILE_NODE_MAP)
        storage.write("threshold", _NO_THRESHOLD if threshold is None else float(threshold))
        for parameter in _PARAMETERS:
            storage.write(parameter, getattr(profile, parameter))
        labels = []
        storage.startWriteStruct("histograms", cv2.FILE_NODE_SEQ)
        for label, histograms in samples:
            labels.append(label)
            storage.write("", profile.normalised(histograms).reshape(1, -1))
        storage.endWriteStruct()
        storage.write("labels", np.array(labels, np.int32).reshape(-1, 1))
        _write_names(storage, names, is_xml)
        storage.endWriteStruct()
        storage.writeComment(_LAST_LINE)
    finally:
        storage.release()
    if not _is_finished(path):
        raise OSError(f"{path.name} was not written to its end. The disk may be full.")


def _is_finished(path: Path) -> bool:
    """Tell whether the file was written to its end, since OpenCV says nothing when a write fails."""
    with suppress(EOFError), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 100))
        return _LAST_LINE.encode() in file.read()
    return False


def _open(path: Path) -> cv2.FileStorage:
    with path.open("rb") as file:  # unlike OpenCV, this says why a file cannot be opened
        file.seek(max(0, path.stat().st_size - 1))
        if file.read() == b"=" and path.suffix != ".gz":  # OpenCV 4.10 crashes on XML that is cut there
            raise Refusal("invalid_request", "It is cut short.")
        file.seek(0)
        if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8:  # which OpenCV's parser rejects
            return cv2.FileStorage(file.read().decode(), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    return cv2.FileStorage(_literal(path), cv2.FILE_STORAGE_READ)


def _literal(path: Path) -> str:
    """OpenCV takes whatever follows the last question mark for options."""
    return f"{path}?" if "?" in str(path) else str(path)


def _model(storage: cv2.FileStorage) -> OpenCVModel:
    root = _model_node(storage)
    radius, neighbors, grid_x, grid_y = (_whole_number(root, name) for name in _PARAMETERS)
    profile = ClassicProfile(radius, neighbors, grid_x, grid_y, face_size=None)
    matrices, labels = _items(root.getNode("histograms")), _labels(root.getNode("labels"))
    if len(matrices) != len(labels):
        raise _flaw(f"It has {len(matrices)} histograms but {len(labels)} labels.")
    histograms = [profile.from_normalised(np.asarray(matrix.mat(), np.float32)) for matrix in matrices]
    names = {_whole_number(item, "label"): _name(item) for item in _items(root.getNode("labelsInfo"))}
    return OpenCVModel(profile, _threshold(root.getNode("threshold")), labels, names, histograms)


def _model_node(storage: cv2.FileStorage) -> cv2.FileNode:
    """Older files have the model's fields at the top, with no key above them."""
    for node in (storage.root(), storage.getFirstTopLevelNode()):
        fields = node.keys() if node.isMap() else ()
        if "radius" in fields:
            return node
        for field, kind in _OTHER_MODELS.items():
            if field in fields:
                raise _flaw(f"It is {kind}.")
    raise _flaw("It has no LBPH parameters.")


def _whole_number(parent: cv2.FileNode, name: str) -> int:
    node = parent.getNode(name)
    if not node.isInt():
        raise _flaw(f"Its {name} is missing or is not a whole number.")
    return int(node.real())


def _items(node: cv2.FileNode) -> list[cv2.FileNode]:
    return [node.at(position) for position in range(node.size())] if node.isSeq() else []


def _labels(node: cv2.FileNode) -> list[int]:
    if not node.isMap():
        raise _flaw("It ends before its labels, so it is probably cut short.")
    matrix = node.mat()
    return [] if matrix is None else [int(label) for label in matrix.ravel()]


def _threshold(node: cv2.FileNode) -> float | None:
    is_number = node.isReal() or node.isInt()
    return node.real() if is_number and node.real() < _NO_THRESHOLD else None


def _name(item: cv2.FileNode) -> str:
    node = item.getNode("value")
    if not node.isString():
        raise _flaw("One of its names is missing or is not text.")
    try:
        return node.string()
    except UnicodeDecodeError:
        raise _flaw("One of its names is not UTF-8. Convert the file to UTF-8.") from None


def _flaw(cause: str) -> Refusal:
    return Refusal("invalid_request", cause)


def _write_names(storage: cv2.FileStorage, names: dict[int, str], is_xml: bool) -> None:
    storage.startWriteStruct("labelsInfo", cv2.FILE_NODE_SEQ)
    for label, name in sorted(names.items()):
        storage.startWriteStruct("", cv2.FILE_NODE_MAP)
        storage.write("label", label)
        storage.write("value", _quoted(name, is_xml))
        storage.endWriteStruct()
    storage.endWriteStruct()


def _quoted(name: str, is_xml: bool) -> str:
    """OpenCV writes text that is already in quotes as it stands. Its own quoting loses some names."""
    if is_xml:
        return '"' + escape(name, {'"': "&quot;", "'": "&apos;"}) + '"'
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
