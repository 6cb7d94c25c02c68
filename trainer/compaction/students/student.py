"""The small model while it is being learned: free centres, a learned metric, and a logit for each class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from plainsvm.model import Ints
from plainsvm.trainer.fit.logistic import LOWEST_EXPONENT, Reals

Divergence = Callable[[Reals, Reals, Reals], tuple[float, Reals]]
"""From logits, targets and the rows' weights to a loss and its gradient by the logits, as `cross_entropy` does."""


@dataclass(frozen=True)
class Shape:
    """What is settled before learning, apart from the number of centres."""

    kind: Literal["rbf", "poly", "linear"] = "rbf"
    degree: int = 1
    scales_features: bool = True
    """Each feature gets a scale of its own. This is free, since the generated code scales its inputs anyway."""
    narrowed: int | None = None
    """The features are projected to this many values."""
    dedicated: bool = False
    """Each centre serves one class, and so needs one coefficient."""
    narrow: bool = False
    """The weights, centres and coefficients are whole numbers of a byte, which the narrow integer code takes."""
    looped: bool = False
    """Its narrow code writes out no loop, which leaves more flash for centres but takes more instructions."""
    clipped: bool = False
    """Each feature is clipped to learned limits, which gives the narrow code small numbers of any feature."""
    tight: bool = False
    """Its limits start around the bulk of each feature, and not well beyond it. They seldom move far."""
    unwarped: bool = False
    """The clipping takes the place of the full model's warps, such as asinh, which cost far more."""
    companded: bool = False
    """A Compand takes the place of those warps. It costs more than clipping, but keeps both the bulk and the tail."""
    kept: tuple[int, ...] | None = None
    """The only features that it reads. None means all."""

    def projected(self, n_centres: int, n_features: int) -> int:
        """The rows of the projection, or 0. A square one is learned where it adds at most a sixteenth."""
        return self.narrowed or (n_features if n_centres >= 16 * n_features > 16 else 0)

    def numbers(self, n_centres: int, n_features: int, n_classes: int) -> int:
        """How many are stored for the centres, the coefficients and the projection."""
        n_features = len(self.kept) if self.kept else n_features
        each = (self.narrowed or n_features) + (1 if self.dedicated else n_classes - 1)
        return n_centres * each + self.projected(n_centres, n_features) * n_features

    def describe(self, n_centres: int, n_features: int) -> str:
        n_read = len(self.kept) if self.kept else n_features
        width = self.projected(n_centres, n_read)
        metric = "a scale for each feature" if self.scales_features else "one scale"
        parts = [
            f"The vectors were replaced by learned centres of the {self.kind} kernel",
            f"with a learned projection from {n_read} to {width} values" if width else f"with {metric}",
            *["each centre serving one class"] * self.dedicated,
            *[f"reading {n_read} of the {n_features} features"] * (n_read < n_features),
            *["each feature clipped to learned limits" + " and not warped" * self.unwarped] * self.clipped,
            *["each feature companded and not warped"] * self.companded,
            *["all rounded for integer code" + " of plain loops" * self.looped] * self.narrow,
        ]
        return ", ".join(parts) + "."


@dataclass(frozen=True, eq=False)
class Student:
    """logits = intercepts + coefficients · k(M centres, M z), where k is exp(−‖s − t‖²), (s·t + 1)^degree or s·t.

    The centres are held in scaled features, so that they stay where they are when the metric M changes.
    """

    shape: Shape
    centres: Reals
    """(centres, features)"""
    coefficients: Reals
    """(classes, centres)"""
    intercepts: Reals
    log_scales: Reals
    """M = rotation · diag(exp(log_scales)). Unless each feature has its own scale, there is a single entry."""
    rotation: Reals
    """(width, features), or empty without a projection."""
    owners: Ints
    """The class for which each centre was placed."""
    limits: Reals
    """(lower or upper, features), to which a row is clipped first; or empty."""

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def parameters(self) -> list[Reals]:
        return [self.centres, self.coefficients, self.intercepts, self.log_scales, self.rotation, self.limits]

    def with_parameters(self, parameters: list[Reals]) -> Self:
        names = ("centres", "coefficients", "intercepts", "log_scales", "rotation", "limits")
        return replace(self, **dict(zip(names, parameters, strict=True)))  # type: ignore[arg-type]

    def take(self, centres: Ints) -> Self:
        return replace(
            self, centres=self.centres[centres], coefficients=self.coefficients[:, centres], owners=self.owners[centres]
        )

    def mapped(self, points: Reals) -> Reals:
        """M · point, for each row."""
        stretched: Reals = points * np.exp(self.log_scales)
        return stretched @ self.rotation.T if self.rotation.size else stretched

    @property
    def metric(self) -> Reals:
        """M, or its diagonal as a single row."""
        scales = np.exp(self.log_scales) * np.ones(self.centres.shape[1], self.centres.dtype)
        return self.rotation * scales if self.rotation.size else scales[None]

    def clipped(self, z: Reals) -> Reals:
        return np.minimum(np.maximum(z, self.limits[0]), self.limits[1]) if self.limits.size else z

    def kernels(self, z: Reals) -> Reals:
        """(centres, rows)"""
        return _Pass(self, self.clipped(z)).kernels

    def logits(self, z: Reals) -> Reals:
        """(classes, rows)"""
        blocks = np.array_split(z, 1 + len(z) * len(self) // 200_000)
        return np.hstack([self.coefficients @ self.kernels(block) for block in blocks]) + self.intercepts[:, None]


class _Pass:
    """The kernel's argument as one matrix product, `left @ right.T`, and what the gradient needs of it."""

    def __init__(self, student: Student, z: Reals) -> None:
        self.shape = student.shape
        self.c, self.u = student.mapped(student.centres), student.mapped(z)
        c_ones, u_ones = np.ones_like(self.c[:, :1]), np.ones_like(self.u[:, :1])
        if self.shape.kind == "rbf":  # −‖c − u‖² = 2 c·u − ‖c‖² − ‖u‖²
            self.left = np.column_stack([2 * self.c, -np.einsum("ij,ij->i", self.c, self.c), -c_ones])
            self.right = np.column_stack([self.u, u_ones, np.einsum("ij,ij->i", self.u, self.u)])
            argument: Reals = self.left @ self.right.T
            self.kernels: Reals = np.exp(np.maximum(argument, LOWEST_EXPONENT, out=argument), out=argument)
            self.slopes = self.kernels
        else:
            argument = self.c @ self.u.T + (self.shape.kind == "poly")
            power: Reals = np.ones_like(argument)
            for _ in range(self.shape.degree - 1):
                power *= argument
            self.kernels, self.slopes = power * argument, power * self.shape.degree

    def backward(self, by_kernel: Reals) -> tuple[Reals, Reals]:
        """From the gradient by the kernels to those by the mapped centres and rows."""
        by_kernel *= self.slopes
        if self.shape.kind != "rbf":
            return by_kernel @ self.u, by_kernel.T @ self.c
        by_left, by_right = by_kernel @ self.right, by_kernel.T @ self.left
        by_c = 2 * (by_left[:, :-2] - by_left[:, -2:-1] * self.c)
        return by_c, by_right[:, :-2] + 2 * by_right[:, -1:] * self.u


def hellinger(logits: Reals, targets: Reals, weights: Reals) -> tuple[float, Reals]:
    """Σ weight · 2 (1 − Σ √(target · softmax(logits))), and its gradient. Both arrays are (classes, rows).

    Like the cross-entropy it is least at the targets. But it is bounded, so a student that cannot get every point
    right gives up the hopeless ones, and does not bend its boundary to be less wrong about them.
    """
    gradient = np.exp(np.maximum(logits - logits.max(axis=0), LOWEST_EXPONENT))
    gradient /= gradient.sum(axis=0)
    shared = np.sqrt(targets * gradient)
    overlaps = shared.sum(axis=0)
    gradient *= overlaps
    gradient -= shared
    gradient *= weights
    return 2 * float((1 - overlaps) @ weights), gradient


def loss_and_gradient(
    student: Student, z: Reals, targets: Reals, weights: Reals, ridge: float, divergence: Divergence
) -> tuple[float, list[Reals]]:
    """The divergence plus ½ ridge ‖coefficients‖², and its gradient in the order of `parameters`."""
    given, z = z, student.clipped(z)
    forward, coefficients = _Pass(student, z), student.coefficients
    loss, by_logit = divergence(coefficients @ forward.kernels + student.intercepts[:, None], targets, weights)
    by_coefficient: Reals = by_logit @ forward.kernels.T + ridge * coefficients
    if student.shape.dedicated:
        by_coefficient *= np.arange(len(targets))[:, None] == student.owners
    by_c, by_u = forward.backward(coefficients.T @ by_logit)
    scales, rotation = np.exp(student.log_scales), student.rotation
    if rotation.size:
        by_rotation: Reals = (by_u.T @ z + by_c.T @ student.centres) * scales
        by_scale, by_c = (by_rotation * rotation).sum(axis=0), by_c @ rotation
    else:
        by_rotation = rotation
        by_scale = np.einsum("ij,ij->j", by_u, forward.u) + np.einsum("ij,ij->j", by_c, forward.c)
    by_limit = student.limits
    if student.limits.size:
        by_z = by_u @ rotation if rotation.size else by_u
        by_limit = np.stack([np.einsum("ij,ij->j", by_z, beyond) for beyond in (given < z, given > z)]) * scales
    if len(scales) == 1:
        by_scale = by_scale.sum(keepdims=True)
    loss += ridge * float(np.sum(coefficients**2, dtype=np.float64)) / 2
    return loss, [by_c * scales, by_coefficient, by_logit.sum(axis=1), by_scale, by_rotation, by_limit]
