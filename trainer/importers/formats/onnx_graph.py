"""ONNX graphs: affine steps, then one SVMClassifier or LinearClassifier, whose label is the graph's."""

from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from plainsvm.model import Floats, Label, require
from plainsvm.progress import notice
from plainsvm.tables.limits import MAX_COLUMNS
from plainsvm.trainer.importers.affine import Affine, around
from plainsvm.trainer.importers.machines import (
    Machine,
    Source,
    Unsupported,
    importing,
    kernel_of,
    linear_machine,
    pairwise_machine,
    with_link,
    with_platt_scaling,
)

_REAL = (TensorProto.FLOAT, TensorProto.DOUBLE)


def read_onnx(title: str, content: bytes) -> Source:
    with importing(title, "ONNX model"):
        proto = onnx.load_model_from_string(content)
    with importing(title):
        return _read_graph(proto)


def _read_graph(proto: Any) -> Source:
    graph = proto.graph
    found = [node for node in graph.node if node.op_type in ("SVMClassifier", "LinearClassifier")]
    if len(found) != 1:
        raise Unsupported(f"it must have one SVMClassifier or LinearClassifier, and has {len(found)}")
    for node in graph.node:
        if node.domain not in ("", "ai.onnx", "ai.onnx.ml"):
            raise Unsupported(f"its operator {node.op_type} comes from the unknown domain {node.domain!r}")
    (classifier,) = found
    given = _attributes(classifier)
    classes = [label.decode() for label in given.get("classlabels_strings", ())] or given["classlabels_ints"]
    _check_label(graph, classifier.output[0], isinstance(classes[0], str))

    is_svm = classifier.op_type == "SVMClassifier"
    affine, names = _preprocessing(graph, classifier.input[0])
    if not affine.projection and (affine.scale != 1).any():
        # Only a Scaler that subtracts something is known to centre the features.
        centred = any(node.op_type == "Scaler" and any(_attributes(node).get("offset", ())) for node in graph.node)
        affine = affine.knowing(replace(around(np.zeros(affine.width), np.ones(affine.width)), is_guess=not centred))
    machine = _support_vector_machine(given, classes, affine) if is_svm else _linear(given, classes, affine)
    after = _after_probabilities(graph, set(classifier.output[1:]))
    if machine.probabilities and (others := sorted(after - {"Normalizer L1"})):
        notice(f"the graph changes the probabilities by {', '.join(others)}, so the model gives the class alone")
        machine = replace(machine, probabilities=None)
    elif given.get("post_transform") == b"LOGISTIC" and machine.rule == "highest" and not after:
        notice("the graph's sigmoids do not add up to 1; the model's probabilities are these, normalised")
    provenance = {"source": "ONNX", "estimator": classifier.op_type, "producer": proto.producer_name}
    return Source([machine], provenance, names)


def _attributes(node: Any) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _after_probabilities(graph: Any, reached: set[str]) -> set[str]:
    """The operators that change these tensors. A Normalizer comes with its norm."""
    operators = set()
    for node in graph.node:
        if reached & set(node.input):
            reached = reached | set(node.output)
            norm = _attributes(node).get("norm", b"MAX").decode()
            operators.add(f"Normalizer {norm}" if node.op_type == "Normalizer" else node.op_type)
    return operators - {"Identity", "Cast", "ZipMap"}


def _check_label(graph: Any, label: str, is_text: bool) -> None:
    same = {label}
    for node in graph.node:
        kept = node.op_type == "Cast" and _attributes(node)["to"] == (
            TensorProto.STRING if is_text else TensorProto.INT64
        )
        if (kept or node.op_type == "Identity") and node.input[0] in same:
            same.add(node.output[0])
    if not same & {output.name for output in graph.output}:
        raise Unsupported("the graph does not return its classifier's label, but computes something else from it")


def _preprocessing(graph: Any, tensor: str) -> tuple[Affine, tuple[str, ...] | None]:
    """Walks back from the classifier's input to the graph's."""
    makers = {output: node for node in graph.node for output in node.output}
    constants = _constants(graph)
    widths = {i.name: i.type.tensor_type.shape.dim[-1].dim_value for i in graph.input if i.name not in constants}
    steps, names = [], None
    while (node := makers.pop(tensor, None)) is not None:
        if node.op_type == "Concat" and all(widths.get(name) == 1 for name in node.input):
            names = tuple(node.input)  # the columns of a data frame
            break
        variables = [name for name in node.input if name not in constants]
        if len(variables) != 1:
            raise Unsupported(
                f"its operator {node.op_type} takes more than the features and constants that the file holds"
            )
        steps.append(node)
        tensor = variables[0]
    width = len(names) if names else widths[tensor]
    if not 1 <= width <= MAX_COLUMNS:
        raise Unsupported(f"the graph must state its number of features, which may be up to {MAX_COLUMNS:,}")
    affine = Affine.identity(width)
    for node in reversed(steps):
        affine = _followed_by(affine, node, constants)
    return affine, names


def _constants(graph: Any) -> dict[str, Floats]:
    """The real numbers that the file itself holds, and their roots, by which a whitening PCA divides."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    stored |= {n.output[0]: a.t for n in graph.node if n.op_type == "Constant" for a in n.attribute}
    constants = {
        name: numpy_helper.to_array(tensor).astype(np.float64)
        for name, tensor in stored.items()
        if tensor.data_type in _REAL and tensor.data_location != TensorProto.EXTERNAL
    }
    roots = [node for node in graph.node if node.op_type == "Sqrt" and node.input[0] in constants]
    return constants | {node.output[0]: np.sqrt(constants[node.input[0]]) for node in roots}


def _followed_by(affine: Affine, node: Any, constants: dict[str, Floats]) -> Affine:
    operator, given = node.op_type, _attributes(node)
    if operator == "Identity" or (operator == "Cast" and given["to"] in _REAL):
        return affine
    if operator == "Scaler":
        return affine.scaled(given.get("offset") or 0, given.get("scale") or 1)
    if operator in ("Add", "Sub", "Mul", "Div", "MatMul"):
        leads = node.input[0] in constants
        value = constants[node.input[0 if leads else 1]]
        if operator == "Add":
            return affine.scaled(-value)
        if operator == "Mul":
            return affine.scaled(multiply=value)
        if operator == "Sub":
            return affine.scaled(value, -1 if leads else 1)
        if not leads:
            return affine.scaled(multiply=1 / value) if operator == "Div" else affine.projected(value.T)
    raise Unsupported(f"its operator {operator} is no scaler or projection")


def _support_vector_machine(given: dict[str, Any], classes: list[Label], affine: Affine) -> Machine:
    if not (counts := given.get("vectors_per_class")):
        raise Unsupported("its SVMClassifier has no support vectors")
    if given.get("post_transform", b"NONE") != b"NONE":
        raise Unsupported(f"its SVMClassifier has the post_transform {given['post_transform'].decode()}")
    gamma, coef0, degree = given.get("kernel_params") or (0, 0, 0)
    kernel = kernel_of(given.get("kernel_type", b"LINEAR").decode().lower(), gamma, degree, coef0)
    vectors = np.reshape(given["support_vectors"], (-1, affine.width))
    duals = np.reshape(given["coefficients"], (-1, len(vectors)))
    machine = pairwise_machine(affine, classes, kernel, vectors, counts, duals, given["rho"])  # this rho is added
    if given.get("prob_a"):
        return with_platt_scaling(machine, given["prob_a"], given["prob_b"], couples_two=True)
    return machine


def _linear(given: dict[str, Any], classes: list[Label], affine: Affine) -> Machine:
    weights = np.reshape(given["coefficients"], (-1, affine.width))
    intercepts = np.array(given.get("intercepts") or [0.0] * len(weights))
    require(len(intercepts) == len(weights), "there must be an intercept for each row of weights")
    link = given.get("post_transform", b"NONE").decode()
    if link not in ("NONE", "LOGISTIC", "SOFTMAX") or (link == "SOFTMAX" and len(weights) == 1):
        raise Unsupported(f"its LinearClassifier has the post_transform {link}")
    # A classifier of two classes is usually stored as one score and its negative.
    mirrored = len(weights) == 2 and not weights.sum(axis=0).any() and not intercepts.sum()
    machine = linear_machine(affine, classes, weights[mirrored:], intercepts[mirrored:])
    if link == "NONE":
        return machine
    if link == "LOGISTIC" and machine.rule == "highest":
        return with_link(machine, "sigmoids")
    return with_link(machine, "softmax", slope=2.0 if mirrored and link == "SOFTMAX" else 1.0)
