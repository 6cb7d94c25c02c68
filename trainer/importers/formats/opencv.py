"""The files that OpenCV's SVM saves: XML, YAML or JSON, which hold the same tree."""

import json
import re
from dataclasses import replace
from itertools import combinations
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scipy.sparse import coo_array

from plainsvm.model import Expansion, Floats, require
from plainsvm.trainer.importers.affine import Affine
from plainsvm.trainer.importers.machines import Machine, Source, Unsupported, checked_classes, kernel_of


def is_opencv(content: bytes) -> bool:
    return bool(re.search(rb'<opencv_storage>|%YAML:1\.0|"opencv_ml_\w+"', content[:200]))


def read_opencv(text: str) -> Source:
    stored = _parse(text.lstrip())
    found = [part for part in stored.values() if isinstance(part, dict) and "decision_functions" in part]
    if len(found) != 1:
        raise Unsupported(f"it must hold one SVM of OpenCV, and holds {', '.join(stored) or 'nothing'}")
    (svm,) = found
    is_old = "svm_type" in svm  # OpenCV 2
    if (kind := svm["svm_type" if is_old else "svmType"]) not in ("C_SVC", "NU_SVC"):
        raise Unsupported(f"its type is {kind}, and only C_SVC and NU_SVC are classifiers")
    if "var_idx" in svm:
        raise Unsupported("it was trained on a choice of the columns (var_idx); train it on those columns alone")
    given = svm["kernel"]
    if is_old and given["type"] == "SIGMOID":
        raise Unsupported("its sigmoid kernel has the opposite sign in OpenCV 2 and in OpenCV 4; train it again")
    kernel = kernel_of(given["type"].lower(), *(float(given.get(key, 0)) for key in ("gamma", "degree", "coef0")))
    classes = checked_classes([int(label) for label in _numbers(svm["class_labels"]["data"])])
    centres = _vectors(svm["support_vectors"])
    require(centres.shape == (int(svm["sv_total"]), int(svm["var_count"])), "its support vectors do not add up")

    # A function for each pair of classes, in order. Above 0 it votes for the first.
    functions = svm["decision_functions"]
    require(len(functions) == len(list(combinations(classes, 2))), "there must be a function for each pair of classes")
    weights = [_numbers(function["alpha"]) for function in functions]
    rows = [_numbers(function.get("index", range(len(centres)))).astype(np.int64) for function in functions]
    columns = np.repeat(np.arange(len(functions)), list(map(len, weights)))
    coefficients = coo_array((np.hstack(weights), (np.hstack(rows), columns)), shape=(len(centres), len(functions)))
    expansion = Expansion(kernel=kernel, centres=centres, coefficients=coefficients)
    intercepts = np.array([-float(function["rho"]) for function in functions])
    machine = Machine(Affine.identity(centres.shape[1]), classes, "votes", (expansion,), intercepts)
    if not kernel.is_linear:
        machine = replace(machine, support_vectors=centres)
    elif "uncompressed_support_vectors" in svm:  # the centres of a linear model are each pair's weights
        machine = replace(machine, support_vectors=_vectors(svm["uncompressed_support_vectors"]))
    settings = {name: float(svm[key]) for key, name in (("C", "cost"), ("nu", "nu")) if key in svm}
    return Source([machine], {"source": "OpenCV", "estimator": kind, **settings})


def _parse(text: str) -> Any:
    if text.startswith("<"):
        return _tree(ElementTree.fromstring(text)) or {}
    if text.startswith("{"):
        return json.loads(text)
    import yaml

    # OpenCV's first line is no YAML, and neither is a key without a space after its colon.
    return yaml.load(re.sub(r"(?<=\w):(?=\S)", ": ", text.partition("\n")[2]), yaml.BaseLoader)


def _tree(element: ElementTree.Element) -> Any:
    """The items of a list have the tag _."""
    if not len(element):
        return (element.text or "").strip()
    if element[0].tag == "_":
        return [_tree(child) for child in element]
    return {child.tag: _tree(child) for child in element}


def _numbers(stored: Any) -> Floats:
    return np.array(stored.split() if isinstance(stored, str) else stored, dtype=np.float64).ravel()


def _vectors(stored: list[Any]) -> Floats:
    """The digits stand for float32 values."""
    return np.array([_numbers(vector) for vector in stored], dtype=np.float32).astype(np.float64)
