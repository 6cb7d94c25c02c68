"""One prediction for a made-up row, in steps that a calculator can follow, beside what the generated code gives."""

import numpy as np
from pydantic import JsonValue

from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.ir.execution import classify, load, trace
from plainsvm.codegen.program import Program
from plainsvm.copies import row_identities
from plainsvm.model import Expansion, Floats, Model, Status, Value
from plainsvm.prediction.heads import count_votes
from plainsvm.prediction.rows import predict_rows
from plainsvm.prediction.scores import gram

MOST_TERMS = 12
CANDIDATES = 32


class Coordinate(Value):
    """`part` is (input - centre)² under a kernel of the distance, and input · centre under the others."""

    name: str
    input: float
    centre: float
    part: float


class Term(Value):
    expansion: int
    centre: int
    """Both counted from 0, as they stand in model.json."""
    argument: float
    """The sum of the coordinates' parts."""
    kernel: float
    coefficient: float
    product: float


class Score(Value):
    name: str
    by_formula: float
    by_code: float


class FirstCall(Value):
    function: str
    arguments: dict[str, JsonValue]
    result: float | None


class WorkedExample(Value):
    x: list[float]
    stepped: tuple[dict[str, float], ...] = ()
    """The values after each step of the transform, by name."""
    scaled: list[float]
    score: int
    """The score that is worked out."""
    coordinates: list[Coordinate]
    """Of the first term."""
    terms: list[Term]
    """The largest."""
    other_terms: int
    other_sum: float
    intercept: float
    scores: list[Score]
    votes: list[int] | None
    probabilities: list[float] | None
    status: str
    label: str | None
    calls: list[FirstCall]


def work_example(program: Program, known_rows: Floats) -> WorkedExample:
    """For a model that aligns runs, the row is taken as already aligned. It is none of `known_rows`."""
    model = program.model.classifier
    x = _made_up_row(model, known_rows)
    exact, result = predict_rows(model, x[None]), classify(program, load(program), program.encode(x).tolist())
    z = model.transform.scaled(x)
    mapped = model.transform.projected(z)
    score = _telling_score(model, exact.scores[0], int(exact.class_index[0]))
    terms = [term for index, part in enumerate(model.expansions) for term in _terms(index, part, mapped, score)]
    terms.sort(key=lambda term: -abs(term.product))
    coordinates = []
    for term in terms[:1]:
        part = model.expansions[term.expansion]
        u, centre = _inputs(part, mapped), part.centres[term.centre]
        for title, *values in zip(input_names(model, part), u, centre, _parts(part, u, centre), strict=True):
            coordinates.append(Coordinate(name=title, input=values[0], centre=values[1], part=values[2]))
    by_code = np.ldexp(result.scores, -program.score_bits)
    by_vote = model.head.pairwise and not model.head.probabilities_decide
    return WorkedExample(
        x=x.tolist(),
        stepped=_after_each_step(model, x),
        scaled=z.tolist(),
        score=score,
        coordinates=coordinates,
        terms=terms[:MOST_TERMS],
        other_terms=len(terms[MOST_TERMS:]),
        other_sum=sum(term.product for term in terms[MOST_TERMS:]),
        intercept=model.intercepts[score],
        scores=[
            Score(name=name, by_formula=formula, by_code=code)
            for name, formula, code in zip(model.score_names, exact.scores[0], by_code, strict=True)
        ],
        votes=count_votes(model, by_code[None])[0].tolist() if by_vote else None,
        probabilities=np.ldexp(result.probabilities, -program.probability_bits).tolist()
        if model.head.probabilities
        else None,
        status=Status(result.status).name,
        label=str(model.classes[result.class_index]) if result.class_index >= 0 else None,
        calls=_first_calls(program, x),
    )


def _after_each_step(model: Model, x: Floats) -> tuple[dict[str, float], ...]:
    names, found = model.feature_names, []
    for step in model.transform.steps:
        names, x = step.names(names), step.apply(x)
        found.append(dict(zip(names, x.tolist(), strict=True)))
    return tuple(found)


def input_names(model: Model, expansion: Expansion) -> list[str]:
    transform = model.transform
    names = (
        [f"u{j + 1}" for j in range(transform.width)] if transform.projection else transform.names(model.feature_names)
    )
    return [" × ".join(names[j] for j in factors) for factors in expansion.factors()]


def _made_up_row(model: Model, known_rows: Floats) -> Floats:
    """Between two places where the model is active, in round numbers."""
    probes = probe_rows(model, CANDIDATES)
    low, high, least, most = np.array([(f.low, f.high, *f.usual) for f in model.row_inputs]).T
    if model.transform.steps:  # the span of a long tail would round the whole bulk to one number
        least, most = np.quantile(probes, [0.25, 0.75], axis=0)
    step = 10 ** np.floor(np.log10(np.where(most > least, most - least, 1) / 50))
    step = np.where([feature.whole for feature in model.row_inputs], np.maximum(step, 1), step)
    rounded = np.rint((0.85 * probes + 0.15 * np.roll(probes, 1, axis=0)) / step) * step
    rows = np.clip([[float(f"{value:.15g}") for value in row] for row in rounded], low, high)
    identities = row_identities(np.concatenate([rows, known_rows]))
    is_known = np.isin(identities[:CANDIDATES], identities[CANDIDATES:])
    return np.asarray(rows[np.lexsort((predict_rows(model, rows).status != Status.OK, is_known))[0]])


def _telling_score(model: Model, scores: Floats, chosen: int) -> int:
    """Of the winner's scores the one nearest to 0, which is its closest contest, unless that is a constant."""
    has_terms = sum(np.bincount(part.coefficients.indices, minlength=model.n_scores) for part in model.expansions)
    elsewhere = np.tile([chosen not in sides for sides in model.head.sides(len(model.classes))], model.head.members)
    return int(np.lexsort((np.abs(scores), elsewhere, np.equal(has_terms, 0)))[0])


def _inputs(expansion: Expansion, mapped: Floats) -> Floats:
    return np.array([mapped[list(factors)].prod() for factors in expansion.factors()])


def _parts(expansion: Expansion, u: Floats, centres: Floats) -> Floats:
    return (u - centres) ** 2 if expansion.kernel.facts.of_distance else u * centres


def _terms(index: int, expansion: Expansion, mapped: Floats, score: int) -> list[Term]:
    u, coefficients = _inputs(expansion, mapped), expansion.coefficients[:, [score]].toarray()[:, 0]
    arguments = _parts(expansion, u, expansion.centres).sum(axis=1)
    kernels = gram(expansion.kernel, u[None], expansion.centres)[0]
    return [
        Term(
            expansion=index,
            centre=i,
            argument=arguments[i],
            kernel=kernels[i],
            coefficient=coefficients[i],
            product=coefficients[i] * kernels[i],
        )
        for i in np.flatnonzero(coefficients).tolist()
    ]


def _first_calls(program: Program, x: Floats) -> list[FirstCall]:
    first: dict[str, FirstCall] = {}
    for step in trace(program, x.tolist()):
        if step.function not in first:
            arguments = {name: value for name, value in step.arguments.items() if not isinstance(value, dict)}
            first[step.function] = FirstCall(function=step.function, arguments=arguments, result=step.result)
    return list(first.values())
