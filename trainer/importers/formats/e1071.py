"""The svm objects of R's package e1071, as save() and saveRDS() store them."""

from typing import Any

import numpy as np

from plainsvm.model import require
from plainsvm.tables.formats.r import read_r_objects
from plainsvm.tables.table import choose_table
from plainsvm.trainer.importers.affine import Affine, Scaler, around
from plainsvm.trainer.importers.machines import (
    LIBSVM_KERNELS,
    Source,
    Unsupported,
    importing,
    kernel_of,
    pairwise_machine,
    with_platt_scaling,
)


def read_e1071(source: str, content: bytes, name: str | None) -> Source:
    with importing(source, "file of R"):
        stored = read_r_objects(source, content)
    with importing(source):
        return _read_svm(source, stored, name)


def _read_svm(source: str, stored: dict[str, Any], name: str | None) -> Source:
    objects = {title: value for title, value in stored.items() if isinstance(value, dict)}
    objects = {title: value.get("best.model", value) for title, value in objects.items()}  # the result of tune()
    models = {title: value for title, value in objects.items() if {"SV", "coefs", "rho"} <= set(value or ())}
    if not models:
        if any(hasattr(value, "kernelf") for value in stored.values()):
            raise Unsupported("it is a model of the package kernlab, and of R's models only e1071's svm is read")
        raise Unsupported("it holds no svm of the package e1071")
    svm = models[choose_table(source, list(models), None if "" in models else name, "model", "--object")]

    def one(key: str) -> Any:
        return np.asarray(svm[key]).item()

    if one("type") not in (0, 1):
        raise Unsupported("its type is regression or one-classification; train with a factor as the response")
    if one("sparse"):
        raise Unsupported("it was trained on a sparse matrix; write it out with write.svm and import that file")
    vectors = np.asarray(svm["SV"], dtype=np.float64)
    names, label = _read_formula(svm["terms"].attributes) if "terms" in svm else (_column_names(svm["SV"]), None)

    k = int(one("nclasses"))
    levels, codes = np.asarray(svm["levels"]).tolist(), np.asarray(svm["labels"])[:k].tolist()
    require(min(codes) >= 1, "a label is no level")
    classes = [levels[code - 1] for code in codes]
    kernel = kernel_of(LIBSVM_KERNELS[int(one("kernel"))], one("gamma"), one("degree"), one("coef0"))
    counts, duals = np.asarray(svm["nSV"])[:k].tolist(), np.asarray(svm["coefs"]).T
    affine = _scaling(svm, vectors.shape[1])
    machine = pairwise_machine(affine, classes, kernel, vectors, counts, duals, -np.asarray(svm["rho"]))
    if one("compprob"):
        machine = with_platt_scaling(machine, svm["probA"], svm["probB"], couples_two=False)
    setting = "nu" if one("type") == 1 else "cost"
    return Source([machine], {"source": "e1071", setting: float(one(setting))}, names, label)


def _column_names(matrix: Any) -> tuple[str, ...] | None:
    if not hasattr(matrix, "coords") or matrix.dims[1] not in matrix.coords:
        return None
    return tuple(str(name) for name in matrix.coords[matrix.dims[1]].values)


def _read_formula(terms: Any) -> tuple[tuple[str, ...], str | None]:
    """The names of the features and of the response. Each term must be a plain numeric variable."""
    variables = [str(item) if isinstance(item, str) else None for item in terms["variables"].elements[1:]]
    kinds = dict(zip(variables, np.asarray(terms["dataClasses"]).tolist(), strict=True))
    names = tuple(name.strip("`") for name in np.asarray(terms["term.labels"]).tolist())
    for name in names:
        if kinds.get(name) != "numeric":
            raise Unsupported(
                f"its formula has the term {name!r}, which is a factor or a calculation; "
                "put its values in the data frame as numbers and train again"
            )
    return names, variables[0]


def _scaling(svm: dict[str, Any], n_features: int) -> Affine:
    affine, scaled = Affine.identity(n_features), np.asarray(svm["scaled"], dtype=bool)
    if not scaled.any():
        return affine
    mean, deviation = np.zeros(n_features), np.ones(n_features)
    mean[scaled], deviation[scaled] = svm["x.scale"]["scaled:center"], svm["x.scale"]["scaled:scale"]
    extent = around(mean[scaled], deviation[scaled]).placed(np.flatnonzero(scaled).tolist(), n_features)
    return affine.knowing(extent).scaled(mean, 1 / deviation)


def read_scale_file(lines: list[list[str]]) -> Scaler | None:
    """What write.svm writes beside its model: a line for each scaled feature, with its mean and its deviation."""
    try:
        mean, deviation = np.array(lines, dtype=np.float64).T
    except ValueError:
        return None
    if not (np.isfinite([mean, deviation]).all() and (deviation > 0).all()):
        return None
    return Scaler(Affine.identity(len(mean)).knowing(around(mean, deviation)).scaled(mean, 1 / deviation))
