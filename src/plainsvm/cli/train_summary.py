"""What `plainsvm train` prints: the model, and what tuning and calibration found."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from plainsvm.cli.console import print_table
from plainsvm.errors import CheckFailed
from plainsvm.model import Model

SHOWN_POINTS = 8
MOST_PAIRS_SHOWN = 15
MOST_WEIGHTS_SHOWN = 30
LINE_WIDTH = 80


def print_model(model: Model, solver: dict[str, Any]) -> None:
    kernel = model.expansions[0].kernel
    summary = [
        *_wrapped("classes", model.classes),
        ("kernel", str(kernel)),
        ("vectors", f"{model.n_vectors:,}"),
    ]
    if "pairs" in solver:
        summary.append(("duality gap", f"at most {solver['relative_gap']:.1e} of each pair's objective"))
    print_table(("model", ""), [*_wrapped("features", model.feature_names), *summary], text_columns=2)
    if "pairs" in solver and len(model.pairs) <= MOST_PAIRS_SHOWN:
        pairs = solver["pairs"]
        figures = zip(pairs["cost"], pairs["margin"], pairs["on_margin"], pairs["violators"], strict=True)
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
    names = [" × ".join(model.feature_names[j] for j in product) for product in expansion.factors()]
    if len(names) <= MOST_WEIGHTS_SHOWN and model.n_scores <= MOST_PAIRS_SHOWN:
        weights = [*(expansion.centres.T @ expansion.coefficients), model.intercepts]
        rows = ((name, *map(_figure, row)) for name, row in zip([*names, "intercept"], weights, strict=True))
        print()
        print_table(("weight, after scaling", *model.score_names), rows)


def _figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.4g}"


def print_search(model: Model) -> None:
    """What tuning and calibration found. Raises CheckFailed if the model misses its specification."""
    provenance: Mapping[str, Any] = model.provenance
    tuning, settings = provenance.get("tuning"), provenance["settings"]
    if tuning:
        _print_grid(tuning)
    for specialist in settings["specialists"]:
        own = [f"{key} {specialist[key]:g}" for key in ("cost", "gamma") if specialist[key]]
        own += [f"features {specialist['features']}"] if specialist["features"] else []
        print("Specialist for {!r} and {!r}: ".format(*specialist["classes"]) + ", ".join(own))
    if calibration := provenance.get("calibration"):
        _print_calibration(calibration, settings["doubt_below"])
    if tuning and tuning["specification"]:
        _print_specification(tuning["specification"], settings)


def _print_grid(tuning: Mapping[str, Any]) -> None:
    keys = [key for key, value in tuning["chosen"].items() if value is not None]
    fitted = sorted((point for point in tuning["grid"] if point["converged"]), key=lambda point: point["loss"])
    chosen = next(point for point in fitted if all(point[key] == tuning["chosen"][key] for key in keys))
    shown = fitted[:SHOWN_POINTS] + ([] if chosen in fitted[:SHOWN_POINTS] else [chosen])
    print(f"\nThe best of {len(tuning['grid'])} settings, over {tuning['folds']} folds of {tuning['split']}:")
    rows = []
    for point in shown:
        results = [f"{point['accuracy']:.2%}", f"{point['loss']:.4f}", f"{point['vectors']:,}"]
        rows.append(["chosen" if point is chosen else "", *(f"{point[key]:g}" for key in keys), *results])
    print_table(["", *keys, "accuracy", "mean loss", "vectors"], rows)
    if failed := len(tuning["grid"]) - len(fitted):
        print(f"{failed} of the settings gave no model, because the solver did not converge.")


def _print_calibration(record: Mapping[str, Any], doubt_below: float) -> None:
    print(f"\nProbabilities, calibrated over {record['folds']} folds of {record['split']}:")
    rows = [
        ["log loss", f"{record['log_loss']:.4f}"],
        ["mean probability of the class given", f"{record['mean_probability']:.2%}"],
        ["accuracy", f"{record['accuracy']:.2%}"],
    ]
    if doubt_below:
        rows += [["doubtful rows", f"{record['doubtful']:.2%}"]]
        rows += [["accuracy of the rest", _percent(record["accuracy_of_the_rest"])]]
    print_table(["held-out rows", ""], rows)
    if record["never_held_out"]:
        print(f"These classes lie in one fold only, so their probabilities are too sure: {record['never_held_out']}")


def _print_specification(limits: Sequence[Mapping[str, Any]], settings: Mapping[str, Any]) -> None:
    print()
    for name in ("class_bias", "class_weights"):
        if isinstance(settings[name], dict) and settings[name]:
            values = ", ".join(f"{label!r} {value:g}" for label, value in settings[name].items())
            print(f"{name.replace('_', ' ').capitalize()}: {values}")
    unmet = [limit for limit in limits if not limit["met"]]
    tightest = sorted(limits, key=lambda limit: (limit["value"] or 0) - limit["limit"])[: max(len(unmet), 20)]
    print_table(
        ["specification", "at least", "cross-validated", ""],
        (
            [limit["name"], _percent(limit["limit"]), _percent(limit["value"]), "met" if limit["met"] else "NOT MET"]
            for limit in limits
            if limit in tightest
        ),
    )
    if len(limits) > len(tightest):
        print(f"{len(limits) - len(tightest)} more limits are met with more to spare.")
    if unmet:
        raise CheckFailed(f"the model that was saved misses {len(unmet)} of the specification's {len(limits)} limits")


def _percent(share: float | None) -> str:
    return "no rows" if share is None else f"{share:.2%}"
