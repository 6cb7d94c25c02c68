"""What `plainsvm train` prints: the model, what tuning and calibration found, and the held-out accuracy."""

from collections.abc import Iterable, Sequence

from plainsvm.cli.console import print_table
from plainsvm.dataset import Dataset
from plainsvm.errors import CheckFailed, InputError
from plainsvm.model import Model
from plainsvm.model.steps import Window
from plainsvm.progress import notice
from plainsvm.provenance import Calibration, Tuning, TuningLimit, read_provenance
from plainsvm.text import counted, listing, percent, some_of
from plainsvm.trainer.fit.transform import warped_by_auto
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.tuning.held_out import held_out_accuracy

SHOWN_POINTS = 8
MOST_PAIRS_SHOWN = 15
MOST_WEIGHTS_SHOWN = 30
MOST_FORMULAS_SHOWN = 8
LINE_WIDTH = 80


def print_model(model: Model) -> None:
    kernel, solver = model.expansions[0].kernel, read_provenance(model.provenance).solver
    summary = [
        *_steps(model),
        *_wrapped("classes", model.classes),
        ("kernel", str(kernel)),
        ("vectors", f"{model.n_vectors:,}"),
    ]
    if solver and (solver.pairs or model.is_one_class):
        whose = "each pair's" if solver.pairs else "the"
        summary.append(("duality gap", f"at most {solver.relative_gap:.1e} of {whose} objective"))
    print_table(("model", ""), [*_wrapped("features", model.feature_names), *summary], text_columns=2)
    if solver and solver.pairs and len(model.pairs) <= MOST_PAIRS_SHOWN:
        pairs = solver.pairs
        figures = zip(pairs.cost, pairs.margin, pairs.on_margin, pairs.violators, strict=True)
        print()
        print_table(
            ("pair", "classes", "cost", "margin", "on it", "violators"),
            (
                (number + 1, model.score_names[number], _figure(cost), _figure(margin), f"{on:,}", f"{inside:,}")
                for number, (cost, margin, on, inside) in enumerate(figures)
            ),
            text_columns=2,
        )
    if kernel.is_linear and len(model.expansions) == 1:
        _print_weights(model)


def _steps(model: Model) -> list[tuple[str, str]]:
    """What is done before the scaling: each formula where they are few and short, and otherwise to which features."""
    rows = []
    for step, formulas in model.transform.step_formulas(model.feature_names):
        if isinstance(step, Window):
            rows.append(("window", f"{step.length:,} samples, every {step.hop:,}; {counted(len(formulas), 'feature')}"))
        elif len(formulas) <= MOST_FORMULAS_SHOWN and max(map(len, formulas.values())) < LINE_WIDTH:
            rows += [("" if index else step.title, formula) for index, formula in enumerate(formulas.values())]
        else:
            rows += _wrapped(step.title, formulas)
    return rows


def _wrapped(title: str, names: Iterable[object]) -> list[tuple[str, str]]:
    """Table rows that list the names, breaking only between them."""
    lines: list[str] = []
    for name in map(str, names):
        if lines and len(lines[-1]) + len(name) < LINE_WIDTH:
            lines[-1] += f", {name}"
        else:
            lines.append(name)
    return [("" if index else title, line) for index, line in enumerate(lines)]


def _print_weights(model: Model) -> None:
    (expansion,) = model.expansions
    features = model.transform.names(model.feature_names)
    names = [" × ".join(features[j] for j in product) for product in expansion.factors()]
    if len(names) <= MOST_WEIGHTS_SHOWN and model.n_scores <= MOST_PAIRS_SHOWN:
        weights = [*(expansion.centres.T @ expansion.coefficients), model.intercepts]
        rows = ((name, *map(_figure, row)) for name, row in zip([*names, "intercept"], weights, strict=True))
        print()
        print_table(("weight, after scaling", *model.score_names), rows)


def _figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.4g}"


def print_search(model: Model, settings: Settings) -> None:
    """What tuning and calibration found. Raises CheckFailed if the model misses its specification."""
    provenance = read_provenance(model.provenance)
    tuning = provenance.tuning
    if warped := warped_by_auto(model, settings):
        print(f"\n--scale auto drew in the long tail of {some_of(warped)} with asinh; --scale standard would not.")
    if tuning:
        _print_grid(tuning)
    for specialist in settings.specialists:
        own = [f"{key} {value:g}" for key, value in specialist if key in ("cost", "gamma") and value]
        own += [f"features {list(specialist.features)}"] if specialist.features else []
        print("Specialist for {!r} and {!r}: ".format(*specialist.classes) + ", ".join(own))
    if calibration := provenance.calibration:
        _print_calibration(calibration, settings.doubt_below)
    if tuning and tuning.specification:
        _print_specification(tuning.specification, settings)


def print_held_out(model: Model, data: Dataset) -> None:
    if threshold := read_provenance(model.provenance).threshold:
        print(f"\n{threshold.summary('window' if model.window else 'row')}")
        print("Only `plainsvm evaluate` on labelled faults can show how many of them are found.")
        return
    try:
        found = held_out_accuracy(model, data)
    except InputError as reason:
        print(f"\nNo held-out accuracy: {reason}")
        return
    (commonest, share), recalls = found.commonest, found.recalls
    worst = min(recalls, key=recalls.__getitem__)
    worst_rows = counted(int(found.distinct_rows[found.classes.index(worst)]), "row")
    print(
        f"\nHeld-out accuracy {percent(found.accuracy, 1)}, worst recall {percent(recalls[worst], 1)} "
        f"({worst!r}, on {worst_rows}); the commonest class ({commonest!r}) has {percent(share, 1)} of the rows.\n"
        f"Measured on {found.method}."
    )
    if unjudged := [label for label in model.classes if label not in recalls]:
        print(f"These classes were never held out: {listing(unjudged)}")
    if found.is_at_chance:
        notice(
            "the model is at chance: on held-out rows it does no better than a guess; "
            "check the label and the features, or try --tune"
        )


def _print_grid(tuning: Tuning) -> None:
    keys = [key for key, value in tuning.chosen if value is not None]
    fitted = sorted((point for point in tuning.grid if point.converged), key=lambda point: point.loss or 0)
    chosen = next(point for point in fitted if all(getattr(point, key) == value for key, value in tuning.chosen))
    shown = fitted[:SHOWN_POINTS] + ([] if chosen in fitted[:SHOWN_POINTS] else [chosen])
    print(f"\nThe best of {len(tuning.grid)} settings, over {tuning.folds} folds of {tuning.split}:")
    rows = []
    for point in shown:
        results = [percent(point.accuracy), f"{point.loss:.4f}", f"{point.vectors:,}"]
        rows.append(["chosen" if point is chosen else "", *(f"{getattr(point, key):g}" for key in keys), *results])
    print_table(["", *keys, "accuracy", "mean loss", "vectors"], rows)
    if tuning.scales:
        tried = (f"{percent(accuracy)} with --scale {scale}" for scale, accuracy in tuning.scales.items())
        print(f"The first was chosen of: {', '.join(tried)}.")
    if failed := len(tuning.grid) - len(fitted):
        print(f"{failed} of the settings gave no model, because the solver did not converge.")


def _print_calibration(record: Calibration, doubt_below: float) -> None:
    print(f"\nProbabilities, calibrated over {record.folds} folds of {record.split}:")
    rows = [
        ["log loss", f"{record.log_loss:.4f}"],
        ["mean probability of the class given", percent(record.mean_probability)],
        ["accuracy", percent(record.accuracy)],
    ]
    if doubt_below:
        rows += [["doubtful rows", percent(record.doubtful)]]
        rows += [["accuracy of the rest", _percent(record.accuracy_of_the_rest)]]
    print_table(["held-out rows", ""], rows)
    if record.never_held_out:
        print(f"These classes lie in one fold only, so their probabilities are too sure: {record.never_held_out}")


def _print_specification(limits: Sequence[TuningLimit], settings: Settings) -> None:
    print()
    for name in ("class_bias", "class_weights"):
        if isinstance(getattr(settings, name), dict) and getattr(settings, name):
            values = ", ".join(f"{label!r} {value:g}" for label, value in getattr(settings, name).items())
            print(f"{name.replace('_', ' ').capitalize()}: {values}")
    unmet = [limit for limit in limits if not limit.met]
    tightest = sorted(limits, key=lambda limit: (limit.value or 0) - limit.limit)[: max(len(unmet), 20)]
    print_table(
        ["specification", "at least", "cross-validated", ""],
        (
            [limit.name, _percent(limit.limit), _percent(limit.value), "met" if limit.met else "NOT MET"]
            for limit in limits
            if limit in tightest
        ),
    )
    if len(limits) > len(tightest):
        print(f"{len(limits) - len(tightest)} more limits are met with more to spare.")
    if unmet:
        raise CheckFailed(f"the model that was saved misses {len(unmet)} of the specification's {len(limits)} limits")


def _percent(share: float | None) -> str:
    return "no rows" if share is None else percent(share)
