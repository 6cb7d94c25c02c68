"""The model as formulas, one prediction worked through them, and the C that computes them."""

from typing import Any, assert_never

from plainsvm.model import KERNELS, Projection, Scaling
from plainsvm.text import counted, some_of
from plainsvm.validation.evidence import Evidence, ModelEvidence
from plainsvm.validation.report.blocks import Blocks, Code, Formula, Heading, Mono, Note, Strong, Text, table
from plainsvm.validation.report.worked_example import WorkedExample

METHODS = {
    "softmax": "Each score is mapped by a slope and an offset to log-odds, and those by a softmax to probabilities.",
    "coupled": "The probabilities are LIBSVM's: a sigmoid for each pair of classes, joined by iteration.",
    "sigmoids": "The probabilities are scikit-learn's: a sigmoid for each class, normalised.",
}
MOST_SCORES = 30
MOST_LINES = 60
MOST_NUMBERS = 6


def kernel_formula(kernel: dict[str, Any]) -> str:
    """The table's formula with this kernel's numbers, in two steps: a sum `a` over the inputs, and then k."""
    facts = KERNELS[kernel["kind"]]
    whole, part = ("‖s − t‖²", "(u[j] − centre[j])²") if facts.of_distance else ("s·t", "u[j] × centre[j]")
    formula = facts.formula.replace(f"gamma {whole}", "gamma × a").replace(whole, "a")
    for name in facts.parameters:
        formula = formula.replace(name, _digits(kernel[name]))
    return f"a = Σ {part},   k = {formula}"


def model_formulas(evidence: Evidence) -> Blocks:
    model = evidence.model
    yield Heading("Formulas")
    if model.aligns:
        yield Text("First each run is aligned by its own rows, without labels, as section 7 describes.")
    for number, step in enumerate(model.steps):
        changed = "replaces these values" if number else "replaces these measurements"
        yield Text(f"{'Then' if number else 'First'} the step {step.title} {changed}:")
        yield from table(("value", "becomes"), step.formulas.items(), "ll")
    yield Text(f"The {'resulting values' if model.steps else 'measurements'} x are scaled to the inputs u:")
    if model.projected:
        yield Formula(f"z[j] = {Scaling.formula},   u = {Projection.formula}   ({model.projected} inputs)")
    else:
        yield Formula(f"u[j] = {Scaling.formula}")
    yield Text(f"A kernel k compares u with each of the model's {counted(model.n_vectors, 'centre')}:")
    for number, (kernel, inputs) in enumerate(zip(model.kernels, model.kernel_inputs, strict=True)):
        part = f"For the centres of expansion {number}" if len(model.kernels) > 1 else "Here"
        if inputs or len(model.kernels) > 1:
            yield Text(f"{part}, u holds {'the scaled ' + some_of(inputs, 30) if inputs else 'all inputs'}:")
        yield Formula(kernel_formula(kernel))
    yield Text("Each score is a weighted sum over the centres i:")
    yield Formula("score[s] = intercept[s] + Σ coefficient[i][s] × k[i]")
    yield Note("The numbers are in model.json. Section 15 works through one prediction, and shows the C.")
    yield Heading("Decision, ties and rejection")
    yield Text(_decision(evidence))
    given: Any = model.probabilities
    if given and given["loss"]:
        rows = ((name, *row) for name, row in zip(model.classes, given["loss"], strict=True))
        if len(model.classes) <= 10:
            yield from table(("loss: true \\ given", *model.classes), rows, "lr")
    invalid = "missing or infinite" if model.rule == "one_class" else "missing, infinite or outside its accepted range"
    refusals = [f"a measurement is {invalid}"]
    refusals += [f"it lies outside all {model.novelty_balls} balls that cover the training data"] * bool(
        model.novelty_balls
    )
    refusals += ["it lies outside the box around the training rows of its class"] * model.novelty_boxes
    refusals += (
        [f"the probability of its class is below {given['doubt_below']:g}"] if given and given["doubt_below"] else []
    )
    refusals += ["its run is too short to be aligned"] * model.aligns
    yield Text(f"A row is given no class if {', or if '.join(refusals)}.")


def _decision(evidence: Evidence) -> str:
    model = evidence.model
    given: Any = model.probabilities
    if given and given["decides"]:
        best = "class of least expected loss" if given["loss"] else "likeliest class"
        return f"{METHODS[given['method']]} The {best} wins; of equals, the first in the order of the classes."
    return f"{_rule(model)} {METHODS[given['method']]} They do not decide." if given else _rule(model)


def _rule(model: ModelEvidence) -> str:
    match model.rule:
        case "votes":
            order = "the order of the classes" if model.precedence == model.classes else ", ".join(model.precedence)
            return (
                "There is a score for each pair of classes. Above 0 it votes for the pair's first class, and otherwise "
                f"for the second. The class with the most votes wins; of equals, the first in {order}."
            )
        case "highest":
            return (
                "There is a score for each class. The highest wins; of equals, the first in the order of the classes."
            )
        case "one_class":
            return (
                "There is one score. Above 0 the row is an anomaly, and otherwise normal. A row with a finite "
                "measurement outside its accepted range is an anomaly too, and its score is the size of the intercept."
            )
        case _:
            assert_never(model.rule)


def formulas_and_example(evidence: Evidence) -> Blocks:
    example = evidence.code.example
    aligned = " It is taken as already aligned." * evidence.model.aligns
    yield Text(f"This row is made up.{aligned} A calculator can follow each step, to within the last digit or two.")
    yield Heading(f"Step 1: {'transform and ' * bool(example.stepped)}scale the measurements")
    values = example.x
    if example.stepped:
        yield from _steps(evidence.model, example)
        values = list(example.stepped[-1].values())
    scalings = [dict(feature) for feature in evidence.model.scaled_features or evidence.model.features]
    yield from table(
        ("feature", "x", "offset", "scale", "(x − offset) × scale"),
        (
            (feature["name"], *map(_digits, (x, feature["offset"], feature["scale"], z)))
            for feature, x, z in zip(scalings, values, example.scaled, strict=True)
        ),
        "lr",
    )
    if evidence.model.projected:
        yield Note("The projection in model.json turns these into the inputs u1, u2, … of the next step.")
    if example.terms:
        yield from _kernel_and_score(evidence, example)
    yield from _decision_step(evidence, example)
    yield Heading("The same row in the code")
    yield Text(
        "The first call of each function, with arrays as they were when it returned. The code folds constants into "
        "its tables, so its intermediate values are in units of its own."
    )
    yield from table(
        ("function", "arguments", "result"),
        ((Mono(call.function), Mono(_arguments(call.arguments)), _shown(call.result)) for call in example.calls),
        "llr",
    )
    yield Heading("Each formula beside the C that computes it")
    yield Note(f"Callees stand before their callers. The tables and the self test are in {evidence.name}.c.")
    for function in evidence.code.functions:
        lines = function.code.splitlines()
        cut = [f"… and {len(lines) - MOST_LINES:,} more lines in {evidence.name}.c"] if len(lines) > MOST_LINES else []
        yield Code(function.name, function.purpose, function.formula, "\n".join(lines[:MOST_LINES] + cut))


def _steps(model: ModelEvidence, example: WorkedExample) -> Blocks:
    """A model of windows takes several values of each measurement, one sample after another."""
    measured = ((feature.name, example.x[j :: len(model.features)]) for j, feature in enumerate(model.features))
    yield from table(("measurement", "value"), ((name, ", ".join(map(_digits, x))) for name, x in measured), "lr")
    for step, values in zip(model.steps, example.stepped, strict=True):
        rows = ((name, formula, _digits(values[name])) for name, formula in step.formulas.items())
        yield from table((step.title, "formula", "result"), rows, "llr")


def _kernel_and_score(evidence: Evidence, example: WorkedExample) -> Blocks:
    first, score = example.terms[0], example.scores[example.score]
    kernel: dict[str, Any] = evidence.model.kernels[first.expansion]
    yield Heading(f"Step 2: the kernel of centre {first.centre}")
    yield Formula(kernel_formula(kernel))
    yield from table(
        ("input", "u", "centre", "(u − centre)²" if KERNELS[kernel["kind"]].of_distance else "u × centre"),
        [
            *((c.name, *map(_digits, (c.input, c.centre, c.part))) for c in example.coordinates),
            (Strong("sum a"), "", "", Strong(_digits(first.argument))),
            (Strong("kernel k"), "", "", Strong(_digits(first.kernel))),
        ],
        "lr",
    )
    yield Heading(f"Step 3: the score of {score.name}")
    several = len(evidence.model.kernels) > 1
    rest = [(counted(example.other_terms, "smaller term"), "", "", "", _digits(example.other_sum))]
    yield from table(
        ("term", "a", "k", "coefficient", "coefficient × k"),
        [
            *(
                (
                    f"centre {term.centre}" + f" of expansion {term.expansion}" * several,
                    *map(_digits, (term.argument, term.kernel, term.coefficient, term.product)),
                )
                for term in example.terms
            ),
            *rest * bool(example.other_terms),
            ("intercept", "", "", "", _digits(example.intercept)),
            (Strong("score"), "", "", "", Strong(_digits(score.by_formula))),
        ],
        "lr",
    )
    yield Note("Centres are counted from 0, in the order of model.json.")


def _decision_step(evidence: Evidence, example: WorkedExample) -> Blocks:
    yield Heading("Step 4: decide")
    shown = sorted({*range(min(MOST_SCORES, len(example.scores))), example.score})
    yield from table(
        ("score", "by the formulas", f"by the {evidence.arithmetic} code"),
        ((s.name, _digits(s.by_formula), _digits(s.by_code)) for s in (example.scores[index] for index in shown)),
        "lr",
    )
    if len(shown) < len(example.scores):
        yield Note(f"{len(shown)} of {len(example.scores):,} scores. evidence.json has them all.")
    for lead, values in (("Votes:", example.votes), ("Probabilities:", example.probabilities)):
        if values:
            yield Text(
                "; ".join(f"{name}: {v:.4g}" for name, v in zip(evidence.model.classes, values, strict=True)), lead
            )
    outcome = "no class" if example.label is None else f"the class {example.label}"
    yield Text(f"{_decision(evidence)} The code gives {outcome}, with the status {example.status}.")


def _digits(number: float) -> str:
    return f"{number:.7g}"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join([*map(_shown, value[:MOST_NUMBERS]), *['…'] * (len(value) > MOST_NUMBERS)])}]"
    return "" if value is None else f"{value:.10g}" if value == round(value) else _digits(value)


def _arguments(arguments: dict[str, Any]) -> str:
    return "\n".join(f"{name} = {_shown(value)}" for name, value in arguments.items())
