"""Expansions that collapse to weights: every linear one, and a polynomial one that has fewer monomials than centres."""

from collections import Counter
from itertools import combinations_with_replacement
from math import comb, factorial, prod
from typing import assert_never

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, count, table
from plainsvm.codegen.ir.nodes import Variable
from plainsvm.codegen.numerics.affine import AffineMap, feature_map, weighted_sums, write_centred, write_map
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import Features, Signal
from plainsvm.codegen.stages.expansions.parts import Part
from plainsvm.model import Expansion, Ints

MAX_MONOMIALS = 256
"""They stand on the stack."""
_WIDTH = 30

Monomial = tuple[int, ...]


def collapses(expansion: Expansion) -> bool:
    match expansion.kernel.kind:
        case "linear":
            return True
        case "poly":
            return _has_few_monomials(expansion)
        case "rbf" | "sigmoid" | "custom":
            return False
        case _:
            assert_never(expansion.kernel.kind)


def _has_few_monomials(expansion: Expansion) -> bool:
    kernel, (n_centres, width) = expansion.kernel, expansion.centres.shape
    n_monomials = comb(width + kernel.degree, width) - 1
    as_weights = n_monomials * (len(np.unique(expansion.coefficients.indices)) + 1)
    as_kernels = n_centres * (width + kernel.degree) + expansion.coefficients.nnz
    return kernel.degree == 1 or (n_monomials <= MAX_MONOMIALS and as_weights <= as_kernels)


def _monomial_weights(expansion: Expansion) -> tuple[list[Monomial], Interval]:
    """The kernel of each centre as a weighted sum of products of features. A polynomial's first product is empty."""
    kernel, factors = expansion.kernel, expansion.factors()
    if kernel.is_linear:
        return [tuple(sorted(product)) for product in factors], Interval.of(expansion.centres)
    assert kernel.kind == "poly", "no other kernel collapses"
    # The multinomial theorem, for (coef0 + Σⱼ gamma·centreⱼ·zⱼ)^degree. Position 0 stands for coef0.
    summands = Interval.join(
        [
            Interval.of(np.full((len(expansion.centres), 1), kernel.coef0)),
            Interval.of(expansion.centres) * kernel.gamma,
        ]
    )
    choices = list(combinations_with_replacement(range(len(factors) + 1), kernel.degree))
    ways = [factorial(kernel.degree) // prod(map(factorial, Counter(choice).values())) for choice in choices]
    weights = Interval.near(ways)
    for positions in np.array(choices).T:
        weights = weights * summands[:, positions]
    return [tuple(sorted(factors[p - 1][0] for p in choice if p)) for choice in choices], weights


def weights_part(
    builder: ProgramBuilder, features: Features, expansion: Expansion, suffix: str
) -> tuple[Part, Interval]:
    """The part, and the constant that it leaves to the intercepts."""
    n_scores, body = builder.model.n_scores, Body()
    products, per_centre = _monomial_weights(expansion)
    by_score = expansion.coefficients.tocsc()
    score_index = np.flatnonzero(np.diff(by_score.indptr))
    columns = sorted({column for product in products for column in product})
    prefixes = {product[:length] for product in products for length in range(2, len(product) + 1)}
    monomials: list[Monomial] = [(column,) for column in columns] + sorted(prefixes, key=lambda m: (len(m), m))
    place = {monomial: position for position, monomial in enumerate([*monomials, ()])}
    places = np.array([place[product] for product in products])

    def weights_of(score: int) -> Interval:
        terms = slice(by_score.indptr[score], by_score.indptr[score + 1])
        return (per_centre[by_score.indices[terms]].T * Interval.of(by_score.data[terms])).sum()[:, None]

    weights = Interval.join([weights_of(score) for score in score_index.tolist()]).T.sum_by(places, len(place))
    weights, constant = weights[:, :-1], weights[:, -1]
    scaling = feature_map(builder.model, features, columns)
    if prefixes:
        v, signal = _write_monomials(builder, body, features, scaling, monomials, suffix)
        doc = "For each score, the weight of each scaled input and then of each product."
        where = f"u[m + N_SCALED{suffix}] = u[factors{suffix}[m][0]] * u[factors{suffix}[m][1]]"
        where += builder.times_power(_WIDTH)
    else:
        v, signal = write_centred(builder, body, features), features.centred
        weights, constant = scaling.folded_into(weights, len(signal.bits)), constant + (weights * scaling.bias).sum()
        doc = "For each score, the weight of each input, with the scaling folded in."
        where = f"centred[j] = {features.variable.name}[j] - origin[j]"
    exact = AffineMap(weights, Interval.of(np.zeros(len(score_index))))

    def finish(scores: Variable, bits: int) -> tuple[Interval, Ints, str]:
        sums = weighted_sums(builder, f"weights{suffix}", doc, exact, signal, np.full(len(score_index), bits))
        targets = table(f"score_index{suffix}", "The score that each row of weights goes to.", score_index)
        n_rows = count(f"N_WEIGHTED{suffix}", f"The rows of {sums.weights.name}.", len(score_index))
        for s in body.each("s", n_rows, unrolled=1):
            body.add(
                scores[s if len(score_index) == n_scores else targets[s]], sums.write(builder, body, s, v, scores.type)
            )
        error = sums.output.error + sums.output.size * builder.arithmetic.growth(1)
        score = "s" if len(score_index) == n_scores else f"{targets.name}[s]"
        formula = f"scores[{score}] += {sums.formula(builder, 's', f'{v.name}[j]')}, where {where}"
        return error.sum_by(score_index, n_scores), np.bincount(score_index, minlength=n_scores), formula

    part = Part(
        body, exact.magnitude(signal).sum_by(score_index, n_scores), finish, "Adds the weighted features to the scores."
    )
    return part, constant.sum_by(score_index, n_scores)


def _write_monomials(
    builder: ProgramBuilder, body: Body, features: Features, scaling: AffineMap, monomials: list[Monomial], suffix: str
) -> tuple[Variable, Signal]:
    """An array of the scaled features and then their products, each made of an earlier entry and a feature."""
    arithmetic, width = builder.arithmetic, len(scaling.bias.middle)
    bits = arithmetic.bits(scaling.magnitude(features.centred).upper.max(axis=0), _WIDTH)
    doc = "Scales the features as the model does, and leaves room for their products."
    u, signal = write_map(builder, body, features, f"scale{suffix}", doc, scaling, bits, spare=len(monomials) - width)
    place = {monomial: position for position, monomial in enumerate(monomials)}
    pairs = np.array([(place[monomial[:-1]], place[monomial[-1:]]) for monomial in monomials[width:]])
    factors = table(f"factors{suffix}", "The two entries of u that each further entry is the product of.", pairs)
    n_scaled = count(f"N_SCALED{suffix}", "The entries of u before the products.", width)
    with body.loop("m", count(f"N_PRODUCTS{suffix}", "The products in u.", len(pairs))) as m:
        body.set(u[m + n_scaled], builder.product(body, "product", u[factors[m][0]], u[factors[m][1]], _WIDTH))

    size, error = signal.magnitude, signal.worst_error
    degrees = np.array([len(monomial) for monomial in monomials[width:]])
    for degree in range(2, int(degrees.max()) + 1):
        left, right = pairs[degrees == degree].T
        new_bits = bits[left] + bits[right] - arithmetic.shift(_WIDTH)
        new_size = size[:, left] * size[:, right]
        new_error = error[:, left] * (size[:, right] + error[:, right]) + size[:, left] * error[:, right]
        new_error += (new_size + new_error) * arithmetic.growth(1) + arithmetic.quantum(new_bits)
        bits = np.append(bits, new_bits)
        size, error = Interval.join([size, new_size]), Interval.join([error, new_error])
        arithmetic.check_size((size + error).upper)
    return u, Signal(bits, size, error, Interval.of(0.0))
