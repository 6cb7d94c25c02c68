"""Recognising the files of a model and of its scaler."""

import hashlib
from dataclasses import replace
from pathlib import Path

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.tables.formats.r import is_r
from plainsvm.tables.opening import decode, read_bytes
from plainsvm.trainer.importers.affine import Scaler
from plainsvm.trainer.importers.classes import Classes, with_class_names
from plainsvm.trainer.importers.formats import e1071, libsvm, opencv
from plainsvm.trainer.importers.machines import Source, Unsupported, importing
from plainsvm.trainer.importers.scikit.loading import holds_objects, load_objects


def read_source(
    path: PathLike, scale_file: PathLike | None, name: str | None, allow_pickle: bool, classes: Classes | None = None
) -> Source:
    title, content = str(path), read_bytes(path)
    origin = {"file": Path(path).name, "sha256": hashlib.sha256(content).hexdigest()}
    scaler: Scaler | libsvm.RangeFile | None = None
    if scale_file is not None:
        scaling = read_bytes(scale_file)
        scaler = _read_scale_file(str(scale_file), scaling, allow_pickle)
        origin |= {"scale_file": Path(scale_file).name, "scale_file_sha256": hashlib.sha256(scaling).hexdigest()}
    if isinstance(scaler, libsvm.RangeFile):
        source = _read_model(title, content, name, allow_pickle, None)
        with importing(scaler.name, "range file of svm-scale"):
            source = libsvm.with_range_file(source, scaler)
    else:
        source = _read_model(title, content, name, allow_pickle, scaler)
    return with_class_names(replace(source, provenance=source.provenance | origin), classes, allow_pickle)


def _read_model(title: str, content: bytes, name: str | None, allow_pickle: bool, scaler: Scaler | None) -> Source:
    if holds_objects(content):
        from plainsvm.trainer.importers.scikit.bundles import read_bundle

        saved = load_objects(title, content, allow_pickle)
        with importing(title):
            return read_bundle(title, saved, name, scaler)
    source = _read_other_tool(title, content, name)
    if scaler and source.first_index is not None:
        source = libsvm.with_features(source, scaler.affine.width)
    with importing(title):
        return source.behind(scaler)


def _read_other_tool(title: str, content: bytes, name: str | None) -> Source:
    if is_r(content):
        return e1071.read_e1071(title, content, name)
    if content.startswith(b"\x08"):  # the first field of an ONNX model is its version
        from plainsvm.trainer.importers.formats.onnx_graph import read_onnx

        return read_onnx(title, content)
    if b"svm_type" in content[:20]:
        with importing(title, "LIBSVM model"):
            return libsvm.read_libsvm(title, decode(title, content))
    if opencv.is_opencv(content):
        with importing(title, "SVM of OpenCV"):
            return opencv.read_opencv(decode(title, content))
    if b'"plainsvm-model"' in content[:100]:
        raise InputError(f"{title} is a plainsvm model already, and needs no import")
    raise InputError(f"{title} is no skops, pickle, LIBSVM, e1071, ONNX or OpenCV model")


def _read_scale_file(title: str, content: bytes, allow_pickle: bool) -> Scaler | libsvm.RangeFile:
    if holds_objects(content):
        from plainsvm.trainer.importers.scikit.bundles import scaler_in

        saved = load_objects(title, content, allow_pickle)
        with importing(title):
            return scaler_in(saved)
    with importing(title):
        lines = [] if b"\0" in content[:20:2] else [line.split() for line in decode(title, content).split("\n")]
        lines = [line for line in lines if line]
        if lines and lines[0] in (["x"], ["y"]):
            return libsvm.RangeFile(title, lines)
        if scaler := e1071.read_scale_file(lines):
            return scaler
        raise Unsupported(
            "--scale-file takes a fitted scikit-learn scaler, the range file of svm-scale, or the scale file of "
            "e1071's write.svm, which has each feature's mean and deviation on a line"
        )
