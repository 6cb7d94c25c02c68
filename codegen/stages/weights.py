"""Expansions that collapse to weights: every linear one, and a polynomial one that has fewer monomials than centres."""

from collections import Counter
from itertools import combinations_with_replacement
from math import comb, factorial, prod

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft, table
from plainsvm.codegen.ir.nodes import Variable
from plainsvm.codegen.numerics.affine import (
    AffineMap,
    Inputs,
    Signal,
    feature_map,
    weighted_sums,
    write_centred,
    write_map,
)
from plainsvm.codegen.numerics.interval import Enclosure
from plainsvm.codegen.stages.parts import Part
from plainsvm.model import Expansion, Ints

MAX_MONOMIALS = 256
"""They stand on the stack."""
_WIDTH = 30

Monomial = tuple[int, ...]


def collapses(expansion: Expansion) -> bool:
    kernel, (n_centres, width) = expansion.kernel, expansion.centres.shape
    if kernel.kind != "poly":
        return kernel.is_linear
    n_monomials = comb(width + kernel.degree, width) - 1
    as_weights = n_monomials * (len(np.unique(expansion.coefficients.indices)) + 1)
    as_kernels = n_centres * (width + kernel.degree) + expansion.coefficients.nnz
    return kernel.degree == 1 or (n_monomials <= MAX_MONOMIALS and as_weights <= as_kernels)


def _monomial_weights(expansion: Expansion) -> tuple[list[Monomial], Enclosure]:
    """The kernel of each centre as a weighted sum of products of features. A polynomial's first product is empty."""
    kernel, factors = expansion.kernel, expansion.factors()
    if kernel.is_linear:
        return [tuple(sorted(product)) for product in factors], Enclosure.of(expansion.centres)
    # The multinomial theorem, for (coef0 + Σⱼ gamma·centreⱼ·zⱼ)^degree. Position 0 stands for coef0.
    summands = Enclosure.join(
        [
            Enclosure.of(np.full((len(expansion.centres), 1), kernel.coef0)),
            Enclosure.of(expansion.centres) * kernel.gamma,
        ]
    )
    choices = list(combinations_with_replacement(range(len(factors) + 1), kernel.degree))
    ways = [factorial(kernel.degree) // prod(map(factorial, Counter(choice).values())) for choice in choices]
    weights = Enclosure.near(ways)
    for positions in np.array(choices).T:
        weights = weights * summands[:, positions]
    return [tuple(sorted(factors[p - 1][0] for p in choice if p)) for choice in choices], weights


def weights_part(draft: Draft, inputs: Inputs, expansion: Expansion, suffix: str) -> tuple[Part, Enclosure]:
    """The part, and the constant that it leaves to the intercepts."""
    n_scores, body = draft.model.n_scores, Body()
    products, per_centre = _monomial_weights(expansion)
    by_score = expansion.coefficients.tocsc()
    served = np.flatnonzero(np.diff(by_score.indptr))
    columns = sorted({column for product in products for column in product})
    prefixes = {product[:length] for product in products for length in range(2, len(product) + 1)}
    monomials: list[Monomial] = [(column,) for column in columns] + sorted(prefixes, key=lambda m: (len(m), m))
    place = {monomial: position for position, monomial in enumerate([*monomials, ()])}
    places = np.array([place[product] for product in products])

    def weights_of(score: int) -> Enclosure:
        terms = slice(by_score.indptr[score], by_score.indptr[score + 1])
        return (per_centre[by_score.indices[terms]].T * Enclosure.of(by_score.data[terms])).sum()[:, None]

    weights = Enclosure.join([weights_of(score) for score in served.tolist()]).T.sum_by(places, len(place))
    weights, constant = weights[:, :-1], weights[:, -1]
    features = feature_map(draft.model, inputs, columns)
    if prefixes:
        v, signal = _write_monomials(draft, body, inputs, features, monomials, suffix)
        doc = "For each score, the weight of each scaled input and then of each product."
    else:
        v, signal = write_centred(draft, body, inputs), inputs.centred
        weights, constant = weights.dot(features.matrix.T), constant + (weights * features.bias).sum()
        doc = "For each score, the weight of each input, with the scaling folded in."
    exact = AffineMap(weights, Enclosure.of(np.zeros(len(served))))

    def finish(scores: Variable, bits: int) -> tuple[Enclosure, Ints]:
        sums = weighted_sums(draft, f"weights{suffix}", doc, exact, signal, np.full(len(served), bits))
        targets = table(f"served{suffix}", "The score that each row of weights goes to.", served)
        for s in body.each("s", len(served), unrolled=1):
            body.add(scores[s if len(served) == n_scores else targets[s]], sums.write(draft, body, s, v, scores.type))
        error = sums.output.error + sums.output.size * draft.arithmetic.growth(1)
        return error.sum_by(served, n_scores), np.bincount(served, minlength=n_scores)

    formula = f"scores[s] += sum over j of weights[s][j] * {v.name}[j]"
    part = Part(body, exact.magnitude(signal).sum_by(served, n_scores), finish, "Adds the weighted inputs.", formula)
    return part, constant.sum_by(served, n_scores)


def _write_monomials(
    draft: Draft, body: Body, inputs: Inputs, features: AffineMap, monomials: list[Monomial], suffix: str
) -> tuple[Variable, Signal]:
    """An array of the scaled features and then their products, each made of an earlier entry and a feature."""
    arithmetic, width = draft.arithmetic, len(features.bias.middle)
    bits = arithmetic.bits(features.magnitude(inputs.centred).upper.max(axis=0), _WIDTH)
    u, signal = write_map(draft, body, inputs, f"scale{suffix}", features, bits, spare=len(monomials) - width)
    place = {monomial: position for position, monomial in enumerate(monomials)}
    pairs = np.array([(place[monomial[:-1]], place[monomial[-1:]]) for monomial in monomials[width:]])
    factors = table(f"factors{suffix}", "The two entries of u that each further entry is the product of.", pairs)
    with body.loop("m", len(pairs)) as m:
        body.set(u[m + width], draft.product(body, "product", u[factors[m][0]], u[factors[m][1]], _WIDTH))

    size, error = signal.magnitude, signal.worst_error
    degrees = np.array([len(monomial) for monomial in monomials[width:]])
    for degree in range(2, int(degrees.max()) + 1):
        left, right = pairs[degrees == degree].T
        new_bits = bits[left] + bits[right] - arithmetic.shift(_WIDTH)
        new_size = size[:, left] * size[:, right]
        new_error = error[:, left] * (size[:, right] + error[:, right]) + size[:, left] * error[:, right]
        new_error += (new_size + new_error) * arithmetic.growth(1) + arithmetic.quantum(new_bits)
        bits = np.append(bits, new_bits)
        size, error = Enclosure.join([size, new_size]), Enclosure.join([error, new_error])
        arithmetic.check_size((size + error).upper)
    return u, Signal(bits, size, error, Enclosure.of(0.0))
