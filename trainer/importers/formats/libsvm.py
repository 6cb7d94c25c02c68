"""The model files of LIBSVM's svm-train, and the range files of its svm-scale."""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.errors import InputError
from plainsvm.model import Floats, require
from plainsvm.tables.limits import MAX_COLUMNS, check_shape
from plainsvm.trainer.importers.affine import Affine, between
from plainsvm.trainer.importers.machines import (
    Source,
    Unsupported,
    checked_classes,
    kernel_of,
    kernel_parameters,
    one_class_machine,
    pairwise_machine,
    with_platt_scaling,
)


def read_libsvm(title: str, text: str) -> Source:
    head, found, body = text.partition("\nSV\n")
    require(found, "the line SV is missing")
    fields = {words[0]: words[1:] for line in head.split("\n") if (words := line.split())}
    if (kind := " ".join(fields["svm_type"])) not in ("c_svc", "nu_svc", "one_class"):
        raise Unsupported(f"its svm_type is {kind}, and only c_svc, nu_svc and one_class are classifiers")
    name = " ".join(fields["kernel_type"]).replace("polynomial", "poly")
    needed = kernel_parameters(name)
    kernel = kernel_of(name, *(float(fields[key][0]) if key in needed else 0 for key in ("gamma", "degree", "coef0")))
    classes = [1, -1] if kind == "one_class" else [int(word) for word in fields["label"]]
    require(len(classes) == int(fields["nr_class"][0]), "nr_class is not the number of labels")
    checked_classes(classes)

    if fields["total_sv"] == ["0"]:
        raise Unsupported("it has no support vectors, as when a class has zero weight")
    lines = body.rstrip().split("\n")
    require(len(lines) == int(fields["total_sv"][0]), f"it has {len(lines)} support vectors, unlike its total_sv")
    require(body.endswith("\n"), "its last line is cut short")
    duals, vectors, first_index = _support_vectors(title, lines, len(classes) - 1, first_line=head.count("\n") + 3)
    rho = np.array(fields["rho"], dtype=np.float64)
    affine = Affine.identity(vectors.shape[1])
    if kind == "one_class":
        machine = one_class_machine(affine, kernel, vectors, duals, float(rho[0]))
    else:
        machine = pairwise_machine(affine, classes, kernel, vectors, list(map(int, fields["nr_sv"])), duals, -rho)
    if "probA" in fields:
        machine = with_platt_scaling(machine, fields["probA"], fields["probB"], couples_two=False)
    return Source([machine], {"source": "LIBSVM", "estimator": kind}, first_index=first_index)


def _support_vectors(title: str, lines: list[str], n_duals: int, first_line: int) -> tuple[Floats, Floats, int]:
    duals, rows, indexes, values = [], [], [], []
    for row, line in enumerate(lines):
        words = line.split()
        try:
            require(len(words) >= n_duals, "too few coefficients")
            duals.append([float(word) for word in words[:n_duals]])
            pairs = [word.split(":") for word in words[n_duals:]]
            own = [int(index) for index, _ in pairs]
            require(own == sorted(set(own)) and min(own, default=0) >= 0, "the indexes must rise")
            values += [float(value) for _, value in pairs]
        except ValueError as error:
            raise ValueError(f"line {first_line + row} is no support vector") from error
        rows += [row] * len(own)
        indexes += own
    first_index = 0 if 0 in indexes else 1
    width = max(indexes, default=1) + 1 - first_index
    check_shape(title, len(lines), width)
    vectors = np.zeros((len(lines), width))
    vectors[rows, np.array(indexes, dtype=np.int64) - first_index] = values
    return np.array(duals).T, vectors, first_index


def with_features(source: Source, n_features: int) -> Source:
    """With further features, which are zero in every support vector or which svm-scale drops."""
    (machine,) = source.members
    if (added := n_features - source.n_features) <= 0:
        return source
    affine, (expansion,) = machine.affine, machine.expansions
    if affine.extent:
        extent = between(np.pad(affine.extent.low, (0, added)), np.pad(affine.extent.high, (0, added)))
        expansion = expansion.replace(inputs=expansion.factors())
    else:
        extent, expansion = None, expansion.replace(centres=np.pad(expansion.centres, ((0, 0), (0, added))))
    affine = Affine(
        np.pad(affine.offset, (0, added)), np.pad(affine.scale, (0, added), constant_values=1), None, extent
    )
    return replace(
        source, members=[replace(machine, affine=affine, expansions=(expansion,), support_vectors=expansion.centres)]
    )


@dataclass(frozen=True)
class RangeFile:
    name: str
    lines: list[list[str]]
    """The words of each line."""


def with_range_file(source: Source, file: RangeFile) -> Source:
    """svm-scale maps each listed feature's least and greatest value to the same two ends, and every other to 0."""
    name, lines = file.name, file.lines
    if source.first_index is None:
        raise Unsupported("it is a range file of svm-scale, which goes with a model of LIBSVM only")
    if lines[0] == ["y"]:
        raise InputError(f"{name} scales the labels too, which makes no sense for classes")
    require(len(lines) > 2 and lines[0] == ["x"] and len(lines[1]) == 2, "it must start with x and the two ends")
    require(all(len(line) == 3 for line in lines[2:]), "a line must have an index, a least and a greatest value")
    lower, upper = map(float, lines[1])
    columns = np.array([int(line[0]) for line in lines[2:]]) - source.first_index
    require(columns[0] >= 0 and columns[-1] < MAX_COLUMNS and (np.diff(columns) > 0).all(), "its indexes must rise")
    source = with_features(source, int(columns[-1]) + 1)
    (machine,) = source.members
    least, most = ends = np.zeros((2, source.n_features))
    ends[:, columns] = np.array([line[1:] for line in lines[2:]], dtype=np.float64).T
    require(np.isfinite([*ends.ravel(), lower, upper]).all() and lower < upper and (least <= most).all(), "bad limits")

    used, centres = most > least, machine.expansions[0].centres
    if centres[:, ~used].any() or not used.any():
        raise InputError(f"{name} does not belong to this model, which uses features that it does not scale")
    scale = np.where(used, (upper - lower) / np.where(used, most - least, 1), 1)
    affine = machine.affine.knowing(between(least, most)).scaled(least, scale, lower * used)
    inputs = None if used.all() else tuple((int(j),) for j in np.flatnonzero(used))
    expansion = machine.expansions[0].replace(centres=centres[:, used], inputs=inputs)
    return replace(
        source, members=[replace(machine, affine=affine, expansions=(expansion,), support_vectors=expansion.centres)]
    )
