"""The loops that add weighted kernels to the scores. Each kernel is computed once, and no zero is multiplied.

Where most centres serve most scores, one loop keeps a sum for each score. Otherwise the centres that serve a single
score, as most support vectors do, are grouped by that score, and each of the others has a list of its terms.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.ir.builder import UNROLLED, Body, ProgramBuilder, count, table
from plainsvm.codegen.ir.nodes import Const, Expr, Type, Variable
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import Features
from plainsvm.codegen.stages.expansions.kernels import KernelCode, write_kernel
from plainsvm.codegen.stages.expansions.parts import Part
from plainsvm.model import Expansion, Floats, Ints

GROUP = 64
"""Longer sums are taken in groups of this many terms, which keeps their rounding error low."""
DENSE_SHARE = 0.6
REGISTER_SUMS = 10
FEW_CENTRES = 12


def kernel_part(builder: ProgramBuilder, features: Features, expansion: Expansion, suffix: str) -> Part:
    arithmetic, n_scores = builder.arithmetic, builder.model.n_scores
    score_index = np.unique(expansion.coefficients.indices)
    counts = np.diff(expansion.coefficients.indptr)
    order = np.flatnonzero(counts)
    dense = len(score_index) > 1 and counts.sum() >= DENSE_SHARE * len(order) * len(score_index)
    if not dense:
        first_score = expansion.coefficients.indices[expansion.coefficients.indptr[order]]
        order = order[np.argsort(np.where(counts[order] == 1, first_score, n_scores), kind="stable")]
    terms = expansion.coefficients[order].tocoo()
    centre, score = terms.row.astype(np.int64), terms.col.astype(np.int64)

    body = Body()
    kernel = write_kernel(builder, body, features, expansion, expansion.centres[order], suffix)
    bits, total_type = _coefficient_format(builder, expansion, kernel.width, score, terms.data)
    stored = arithmetic.store(np.where(np.abs(terms.data) < _negligible(builder), 0.0, terms.data), bits)
    exact_size, error = kernel.magnitude[:, centre], kernel.error[:, centre]
    size = (exact_size + error) * np.abs(stored.value)
    error = error * np.abs(stored.value) + exact_size * abs(Interval.of(terms.data) - stored.value)

    def finish(scores: Variable, score_bits: int) -> tuple[Interval, Ints, str]:
        loops = _Loops(
            builder,
            body,
            kernel,
            scores,
            total_type,
            kernel.bits + bits - score_bits,
            centre,
            score,
            stored.raw,
            suffix,
        )
        roundings, additions, formula = loops.dense(score_index) if dense else loops.sparse()
        per_term = error + size * arithmetic.growth(roundings) + arithmetic.quantum(0) * (not arithmetic.fixed)
        return per_term.sum_by(score, n_scores) + arithmetic.quantum(score_bits) * additions, additions, formula

    magnitude = (exact_size * np.abs(terms.data)).sum_by(score, n_scores)
    doc = f"Adds the kernels of {len(order)} centres to the scores that they serve."
    return Part(body, magnitude, finish, doc)


def _coefficient_format(
    builder: ProgramBuilder, expansion: Expansion, kernel_width: int, score: Ints, values: Floats
) -> tuple[int, Type]:
    """The fraction bits of the coefficients, and the type of their sums."""
    arithmetic, summed = builder.arithmetic, np.bincount(score, np.abs(values)).max()
    if kernel_width > UNIT_BITS:
        return int(arithmetic.bits(summed, 61 - kernel_width)), arithmetic.wide
    # 15 bits and a sign, times a kernel's 16, fit 32 bits. With few centres so does their sum, for a bit or two.
    if expansion.kernel.facts.of_distance and len(expansion.centres) <= FEW_CENTRES:
        return int(arithmetic.bits(summed, 15)), arithmetic.real
    return int(arithmetic.bits(np.abs(values).max(), 15)), arithmetic.wide


def _negligible(builder: ProgramBuilder) -> float:
    """Below this a coefficient's products could be subnormal."""
    return 0.0 if builder.arithmetic.fixed else float(builder.arithmetic.tiny**0.5)


def _later(keys: Ints) -> Ints:
    """For each entry, how many entries from it onward have its key."""
    order = np.argsort(keys, kind="stable")
    later = np.empty_like(keys)
    later[order] = np.searchsorted(keys[order], keys[order], side="right") - np.arange(len(keys))
    return later


@dataclass(frozen=True)
class _Loops:
    """Each layout returns how often every term is rounded, how many additions every score gets, and its formula."""

    builder: ProgramBuilder
    body: Body
    kernel: KernelCode
    scores: Variable
    total_type: Type
    shift: int
    centre: Ints
    score: Ints
    coefficient: NDArray[Any]
    suffix: str

    def _term(self, coefficient: Expr, k: Expr) -> Expr:
        return self.builder.converted(self.body, "term", coefficient.to(k.type) * k, self.total_type)

    def _count(self, name: str, doc: str, value: int) -> Const:
        return count(name + self.suffix, doc, value)

    def _formula(self, score: str, over: str, coefficient: str, centre: str = "i") -> str:
        term = f"{coefficient} * {self.kernel.function.name}(u, {centre}){self.builder.times_power(self.shift)}"
        return f"scores[{score}] += {over}{term}"

    def _add_to_score(self, which: Expr | int, total: Expr, name: str = "total") -> None:
        self.body.add(self.scores[which], self.builder.rescaled(self.body, name, total, self.shift, self.scores.type))

    def dense(self, score_index: Ints) -> tuple[Ints, Ints, str]:
        body, n_centres = self.body, int(self.centre.max()) + 1
        matrix = np.zeros((n_centres, len(score_index)), dtype=self.coefficient.dtype)
        matrix[self.centre, np.searchsorted(score_index, self.score)] = self.coefficient
        coefficients = table(f"coefficients{self.suffix}", "For each centre, its weight in each sum.", matrix)
        targets = table(f"score_index{self.suffix}", "The score that each sum goes to.", score_index)
        n_sums = self._count("N_SUMS", "The scores that the centres serve.", len(score_index))
        sums = body.array("sums", self.total_type, n_sums)
        for s in body.each("s", n_sums, unrolled=REGISTER_SUMS):
            body.set(sums[s], 0)
        with body.loop("i", self._count("N_CENTRES", "The centres of the kernels.", n_centres)) as i:
            k = body.let("k", self.kernel.function(self.kernel.u, i))
            for s in body.each("s", n_sums, unrolled=REGISTER_SUMS):
                body.add(sums[s], self._term(coefficients[i][s], k))
        in_order = np.array_equal(score_index, np.arange(len(score_index)))
        for s in body.each("s", n_sums, unrolled=1 if self.builder.arithmetic.fixed else UNROLLED):
            self._add_to_score(s if in_order else targets[s], sums[s])
        formula = self._formula(
            "s" if in_order else f"{targets.name}[s]", "sum over i of ", f"{coefficients.name}[i][s]"
        )
        return _later(self.score) + 2, np.bincount(score_index, minlength=self.scores.lengths[0]), formula

    def sparse(self) -> tuple[Ints, Ints, str]:
        n_scores = self.scores.lengths[0]
        n_single = int((np.bincount(self.centre) == 1).sum())
        single, shared = self.score[:n_single], self.score[n_single:]
        starts = np.flatnonzero((np.arange(n_single) - np.searchsorted(single, single)) % GROUP == 0)
        group = np.searchsorted(starts, np.arange(n_single), side="right") - 1
        formulas = [self._shared(n_single)] if len(shared) else []
        if n_single:
            formulas.append(self._groups(np.append(starts, n_single), single[starts]))
        groups_of = np.bincount(single[starts], minlength=n_scores)
        roundings = np.concatenate([_later(group) + _later(single[starts])[group], _later(shared) + groups_of[shared]])
        return roundings + 1, groups_of + np.bincount(shared, minlength=n_scores), "; ".join(formulas)

    def _groups(self, limits: Ints, group_scores: Ints) -> str:
        body, suffix, n_single = self.body, self.suffix, int(limits[-1])
        doc = "The weight of each centre that serves a single score."
        coefficients = table(f"coefficients{suffix}", doc, self.coefficient[:n_single])
        first = table(f"group_start{suffix}", "The first centre of each group, and the end of the last.", limits)
        targets = table(f"group_score{suffix}", "The score that each group serves.", group_scores)
        n_groups = self._count("N_GROUPS", "Groups of centres that serve one and the same score.", len(group_scores))
        with body.loop("group", n_groups) as group:
            total = body.variable("total", self.total_type, 0)
            start, stop = (first[at].to(group.type) for at in (group, group + 1))
            with body.loop("i", body.let("stop", stop), start, trips=n_single / len(group_scores)) as i:
                body.add(total, self._term(coefficients[i], self.kernel.function(self.kernel.u, i)))
            self._add_to_score(targets[group], total)
        over = f"sum over i from {first.name}[group] of "
        return "for each group, " + self._formula(f"{targets.name}[group]", over, f"{coefficients.name}[i]")

    def _shared(self, n_single: int) -> str:
        body, suffix = self.body, self.suffix
        limits = np.append(0, np.cumsum(np.bincount(self.centre)[n_single:]))
        first = table(f"term_start{suffix}", "The first term of each shared centre, and the end of the last.", limits)
        targets = table(f"term_score{suffix}", "The score that each term goes to.", self.score[n_single:])
        coefficients = table(f"term_coefficients{suffix}", "The weight of each term.", self.coefficient[n_single:])
        trips = len(targets.values) / (len(limits) - 1)
        n_shared = self._count("N_SHARED", "The centres that serve several scores.", len(limits) - 1)
        first_shared = self._count("FIRST_SHARED", "The first centre that serves several scores.", n_single)
        with body.loop("shared", n_shared) as shared:
            k = body.let("k", self.kernel.function(self.kernel.u, shared + first_shared if n_single else shared))
            matters = (k > 0).equivalent("a kernel of 0 adds 0 to each score")
            with body.when(matters) if self.kernel.can_vanish and trips >= 3 else nullcontext():
                start, stop = (first[at].to(shared.type) for at in (shared, shared + 1))
                with body.loop("n", body.let("stop", stop), start, trips) as n:
                    self._add_to_score(targets[n], coefficients[n].to(k.type) * k, "term")
        centre = f"shared + {first_shared.name}" if n_single else "shared"
        formula = self._formula(f"{targets.name}[n]", "", f"{coefficients.name}[n]", centre)
        return f"for each shared centre and each n from {first.name}[shared], {formula}"
