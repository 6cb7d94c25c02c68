"""The loops that add weighted kernels to the scores. Each kernel is computed once, and no zero is multiplied.

Where most centres serve most scores, one loop keeps a sum for each score. Otherwise the centres that serve a single
score, as most support vectors do, are grouped by that score, and each of the others has a list of its terms.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.ir.builder import UNROLLED, Body, Draft, table
from plainsvm.codegen.ir.nodes import Expr, Type, Variable
from plainsvm.codegen.numerics.affine import Inputs
from plainsvm.codegen.numerics.interval import Enclosure
from plainsvm.codegen.stages.kernels import POWER_WIDTH, KernelCode, write_kernel
from plainsvm.codegen.stages.parts import Part
from plainsvm.model import Expansion, Floats, Ints

GROUP = 64
"""Longer sums are taken in groups of this many terms, which keeps their rounding error low."""
DENSE_SHARE = 0.6
REGISTER_SUMS = 10
FEW_CENTRES = 12


def kernel_part(draft: Draft, inputs: Inputs, expansion: Expansion, suffix: str) -> Part:
    arithmetic, n_scores = draft.arithmetic, draft.model.n_scores
    served = np.unique(expansion.coefficients.indices)
    counts = np.diff(expansion.coefficients.indptr)
    order = np.flatnonzero(counts)
    dense = len(served) > 1 and counts.sum() >= DENSE_SHARE * len(order) * len(served)
    if not dense:
        first_score = expansion.coefficients.indices[expansion.coefficients.indptr[order]]
        order = order[np.argsort(np.where(counts[order] == 1, first_score, n_scores), kind="stable")]
    terms = expansion.coefficients[order].tocoo()
    centre, score = terms.row.astype(np.int64), terms.col.astype(np.int64)

    body = Body()
    kernel = write_kernel(draft, body, inputs, expansion, expansion.centres[order], suffix)
    bits, total_type = _coefficient_format(draft, expansion, score, terms.data)
    stored = arithmetic.store(np.where(np.abs(terms.data) < _negligible(draft), 0.0, terms.data), bits)
    exact_size, error = kernel.magnitude[:, centre], kernel.error[:, centre]
    size = (exact_size + error) * np.abs(stored.value)
    error = error * np.abs(stored.value) + exact_size * abs(Enclosure.of(terms.data) - stored.value)

    def finish(scores: Variable, score_bits: int) -> tuple[Enclosure, Ints]:
        loops = _Loops(
            draft, body, kernel, scores, total_type, kernel.bits + bits - score_bits, centre, score, stored.raw, suffix
        )
        roundings, additions = loops.dense(served) if dense else loops.sparse()
        per_term = error + size * arithmetic.growth(roundings) + arithmetic.quantum(0) * (not arithmetic.fixed)
        return per_term.sum_by(score, n_scores) + arithmetic.quantum(score_bits) * additions, additions

    magnitude = (exact_size * np.abs(terms.data)).sum_by(score, n_scores)
    doc = f"Adds the kernels of {len(order)} centres to the scores that they serve."
    return Part(body, magnitude, finish, doc, "scores[s] += sum over i of coefficient[i][s] * kernel(u, i)")


def _coefficient_format(draft: Draft, expansion: Expansion, score: Ints, values: Floats) -> tuple[int, Type]:
    """The fraction bits of the coefficients, and the type of their sums."""
    arithmetic, summed = draft.arithmetic, np.bincount(score, np.abs(values)).max()
    if expansion.kernel.kind == "poly":
        return int(arithmetic.bits(summed, 61 - POWER_WIDTH)), arithmetic.wide
    # 15 bits and a sign, times a kernel's 16, fit 32 bits. With few centres so does their sum, for a bit or two.
    if expansion.kernel.kind == "rbf" and len(expansion.centres) <= FEW_CENTRES:
        return int(arithmetic.bits(summed, 15)), arithmetic.real
    return int(arithmetic.bits(np.abs(values).max(), 15)), arithmetic.wide


def _negligible(draft: Draft) -> float:
    """Below this a coefficient's products could be subnormal."""
    return 0.0 if draft.arithmetic.fixed else float(draft.arithmetic.tiny**0.5)


def _later(keys: Ints) -> Ints:
    """For each entry, how many entries from it onward have its key."""
    order = np.argsort(keys, kind="stable")
    later = np.empty_like(keys)
    later[order] = np.searchsorted(keys[order], keys[order], side="right") - np.arange(len(keys))
    return later


@dataclass(frozen=True)
class _Loops:
    """Each layout returns how often every term is rounded, and how many additions every score gets."""

    draft: Draft
    body: Body
    kernel: KernelCode
    scores: Variable
    total_type: Type
    shift: int
    centre: Ints
    score: Ints
    coefficient: NDArray[Any]
    suffix: str

    def _term(self, coefficient: Expr, k: Expr, name: str = "term") -> Expr:
        return self.draft.converted(self.body, name, coefficient.to(k.type) * k, self.total_type)

    def _add_to_score(self, which: Expr | int, total: Expr, name: str = "total") -> None:
        self.body.add(self.scores[which], self.draft.rescaled(self.body, name, total, self.shift, self.scores.type))

    def dense(self, served: Ints) -> tuple[Ints, Ints]:
        body, n_centres = self.body, int(self.centre.max()) + 1
        matrix = np.zeros((n_centres, len(served)), dtype=self.coefficient.dtype)
        matrix[self.centre, np.searchsorted(served, self.score)] = self.coefficient
        coefficients = table(f"coefficients{self.suffix}", "For each centre, its weight in each sum.", matrix)
        targets = table(f"served{self.suffix}", "The score that each sum goes to.", served)
        sums = body.array("sums", self.total_type, len(served))
        for s in body.each("s", len(served), unrolled=REGISTER_SUMS):
            body.set(sums[s], 0)
        with body.loop("i", n_centres) as i:
            k = body.let("k", self.kernel.function(self.kernel.u, i))
            for s in body.each("s", len(served), unrolled=REGISTER_SUMS):
                body.add(sums[s], self._term(coefficients[i][s], k))
        in_order = np.array_equal(served, np.arange(len(served)))
        for s in body.each("s", len(served), unrolled=1 if self.draft.arithmetic.fixed else UNROLLED):
            self._add_to_score(s if in_order else targets[s], sums[s])
        return _later(self.score) + 2, np.bincount(served, minlength=self.scores.lengths[0])

    def sparse(self) -> tuple[Ints, Ints]:
        n_scores = self.scores.lengths[0]
        n_single = int((np.bincount(self.centre) == 1).sum())
        single, shared = self.score[:n_single], self.score[n_single:]
        starts = np.flatnonzero((np.arange(n_single) - np.searchsorted(single, single)) % GROUP == 0)
        group = np.searchsorted(starts, np.arange(n_single), side="right") - 1
        if len(shared):
            self._shared(n_single)
        if n_single:
            self._groups(np.append(starts, n_single), single[starts])
        groups_of = np.bincount(single[starts], minlength=n_scores)
        roundings = np.concatenate([_later(group) + _later(single[starts])[group], _later(shared) + groups_of[shared]])
        return roundings + 1, groups_of + np.bincount(shared, minlength=n_scores)

    def _groups(self, limits: Ints, group_scores: Ints) -> None:
        body, suffix, n_single = self.body, self.suffix, int(limits[-1])
        doc = "The weight of each centre that serves a single score."
        coefficients = table(f"coefficients{suffix}", doc, self.coefficient[:n_single])
        first = table(f"group_start{suffix}", "The first centre of each group, and the end of the last.", limits)
        targets = table(f"group_score{suffix}", "The score that each group serves.", group_scores)
        with body.loop("group", len(group_scores)) as group:
            total = body.variable("total", self.total_type, 0)
            start, stop = (first[at].to(group.type) for at in (group, group + 1))
            with body.loop("i", body.let("stop", stop), start, trips=n_single / len(group_scores)) as i:
                body.add(total, self._term(coefficients[i], self.kernel.function(self.kernel.u, i)))
            self._add_to_score(targets[group], total)

    def _shared(self, n_single: int) -> None:
        body, suffix = self.body, self.suffix
        limits = np.append(0, np.cumsum(np.bincount(self.centre)[n_single:]))
        first = table(f"term_start{suffix}", "The first term of each shared centre, and the end of the last.", limits)
        targets = table(f"term_score{suffix}", "The score that each term goes to.", self.score[n_single:])
        coefficients = table(f"term_coefficients{suffix}", "The weight of each term.", self.coefficient[n_single:])
        trips = len(targets.values) / (len(limits) - 1)
        with body.loop("shared", len(limits) - 1) as shared:
            k = body.let("k", self.kernel.function(self.kernel.u, shared + n_single if n_single else shared))
            with body.when(k > 0) if self.kernel.can_vanish and trips >= 3 else nullcontext():
                start, stop = (first[at].to(shared.type) for at in (shared, shared + 1))
                with body.loop("n", body.let("stop", stop), start, trips) as n:
                    self._add_to_score(targets[n], coefficients[n].to(k.type) * k, "term")
