"""From a student to a Model."""

from typing import assert_never

import numpy as np

from plainsvm.model import Expansion, Floats, Kernel, Model, Novelty, Probabilities, Projection, Transform
from plainsvm.trainer.compaction.students.normalisation import Normalisation
from plainsvm.trainer.compaction.students.rounding import geometry_of, narrow_coefficients, narrow_transform
from plainsvm.trainer.compaction.students.student import Student
from plainsvm.trainer.fit.logistic import as_scores


def as_model(normalisation: Normalisation, student: Student) -> Model:
    parent, shape = normalisation.parent, student.shape
    student = student.with_parameters([values.astype(np.float64) for values in student.parameters])
    table = np.vstack([student.intercepts, student.coefficients.T]) / normalisation.sharpness
    if not shape.dedicated:  # only differences between classes count, so one class needs no coefficients
        size = np.max if shape.narrow else np.sum
        table = min((table - column[:, None] for column in table.T), key=lambda rest: size(np.abs(rest)))
    (head, table), factor = as_scores(table), 1.0
    if shape.narrow:
        geometry = geometry_of(normalisation, student)
        transform = narrow_transform(normalisation, geometry, shape.clipped)
        kernel, centres, (table, factor) = geometry.kernel, geometry.centres, narrow_coefficients(table)
    else:
        transform, kernel, centres = _in_real_numbers(normalisation, student)
    if given := parent.head.probabilities:
        ones = np.ones(table.shape[1])
        head = head.replace(
            probabilities=Probabilities(
                slopes=normalisation.slope / factor * ones,
                offsets=0 * ones,
                loss=normalisation.loss,
                doubt_below=given.doubt_below,
            )
        )
    return Model(
        inputs=parent.inputs,
        classes=parent.classes,
        transform=transform,
        intercepts=table[0],
        expansions=(Expansion(kernel=kernel, centres=centres, coefficients=table[1:], looped=shape.looped),),
        head=head,
        novelty=parent.novelty and _moved(parent.novelty, parent.transform, transform),
        label_column=parent.label_column,
        run_column=parent.run_column,
        fcs_values=parent.fcs_values,
        spillover=parent.spillover,
    )


def _in_real_numbers(normalisation: Normalisation, student: Student) -> tuple[Transform, Kernel, Floats]:
    """The scale that all features share goes into gamma."""
    given, shape, common = normalisation.transform, student.shape, float(np.exp(student.log_scales.mean()))
    metric = np.zeros((len(student.metric), given.n_features))
    metric[:, normalisation.kept] = student.metric / common
    origin, centres = np.zeros(given.n_features), np.asarray(student.mapped(student.centres) / common)
    if student.rotation.size:
        transform = given.rescaled(origin, 1.0, Projection(matrix=metric, offset=np.zeros(len(metric))))
    else:
        transform = given.rescaled(origin, metric[0], None)
    match shape.kind:
        case "rbf":
            return transform, Kernel(kind="rbf", gamma=common**2), centres
        case "poly":
            return transform, Kernel(kind="poly", gamma=common**2, degree=shape.degree, coef0=1.0), centres
        case "linear":
            return transform, Kernel(kind="linear"), centres * common**2
        case _:
            assert_never(shape.kind)


def _moved(novelty: Novelty, before: Transform, after: Transform) -> Novelty:
    """The same balls in scaled features that differ by a shift and one factor."""
    factor = np.abs(after.scaling.scales).max() / np.abs(before.scaling.scales).max()
    return novelty.replace(
        centres=after.scaling.apply(before.scaling.invert(novelty.centres)), radii=novelty.radii * factor
    )
