"""plainsvm train"""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from plainsvm.cli.choices import named_numbers, print_choices, with_choices
from plainsvm.cli.console import print_table
from plainsvm.cli.options import DataFiles, RangeOption, listed, parse_ranges, reads_data, refuse_overwriting
from plainsvm.errors import InputError
from plainsvm.files import write_files
from plainsvm.progress import notice, say

if TYPE_CHECKING:
    from plainsvm.dataset import Dataset
    from plainsvm.model import Model
    from plainsvm.trainer.settings import Settings

MOST_PAIRS_SHOWN = 15
MOST_WEIGHTS_SHOWN = 30
LINE_WIDTH = 80


@reads_data(training=True)
@with_choices
def command(
    data: DataFiles,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the model.")],
    choices: dict[str, Any],
    kernel: Annotated[Literal["rbf", "linear", "poly"], typer.Option(help="rbf is the Gaussian kernel.")] = "rbf",
    cost: Annotated[float | None, typer.Option(metavar="C", help="The price of a unit of slack. Default: 1.")] = None,
    gamma: Annotated[
        float | None, typer.Option(metavar="G", help="For rbf and poly; larger bends more. Default: 1/features.")
    ] = None,
    degree: Annotated[int, typer.Option(metavar="D", help="poly is (gamma s·t + coef0)^degree.")] = 3,
    coef0: Annotated[float, typer.Option(metavar="R", help="The constant of poly.")] = 1.0,
    scale: Annotated[
        Literal["standard", "minmax", "none"], typer.Option(help="To mean 0 and deviation 1, to [-1, 1], or not.")
    ] = "standard",
    ranges: RangeOption = None,
    class_weights: Annotated[
        list[str] | None,
        typer.Option("--class-weight", metavar="CLASS=W|balanced", help="A factor on a class's cost. Repeatable."),
    ] = None,
    feature_map: Annotated[
        Literal["squares", "interactions", "quadratic"] | None,
        typer.Option(help="Add products of the features, under --kernel linear."),
    ] = None,
    objective: Annotated[
        Literal["hinge", "logistic"], typer.Option(help="An SVM, or logistic regression with the same kernel.")
    ] = "hinge",
    solver: Annotated[Literal["smo", "cvxpy"], typer.Option(help="cvxpy is slower, and more exact.")] = "smo",
    hard_margin: Annotated[bool, typer.Option("--hard-margin", help="Allow no slack, instead of a cost.")] = False,
    budget: Annotated[
        float | None, typer.Option(metavar="B", help="The total slack allowed in each pair, instead of a cost.")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(metavar="T", help="How far a score may be from the conditions of optimality.")
    ] = 1e-3,
    margins: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each support vector's row, dual value and slack as CSV.")
    ] = None,
    align: Annotated[bool, typer.Option("--align", help="Undo each run's gain and offset before classifying.")] = False,
    no_alarm: Annotated[bool, typer.Option("--no-alarm", help="Give no verdict on runs, and train sooner.")] = False,
    bad_below: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="A run of lower accuracy is bad. Default: 0.1 below the median run."),
    ] = None,
    bad_runs: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Runs known to be bad. Only the alarm learns from them.")
    ] = None,
    good_runs: Annotated[str | None, typer.Option(metavar="A,B,...", help="Runs known to be good.")] = None,
    min_rows: Annotated[
        int | None, typer.Option(metavar="N", help="A shorter run is unreliable. Default: from the training runs.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the folds and samples of tuning and of the alarm.")] = 0,
) -> None:
    """Train a model on labelled rows.

    Each pair of classes gets a boundary, and they vote. The scaling is part of the model.
    """
    from plainsvm.trainer.margins import require_margins
    from plainsvm.trainer.runs.settings import RunSettings
    from plainsvm.trainer.settings import Settings
    from plainsvm.trainer.train import train

    if cost is not None and (hard_margin or budget is not None):
        raise InputError("--hard-margin and --budget replace --cost; give only one of them")
    if margins and margins.resolve() == output.resolve():
        raise InputError("--margins and --output name the same file")
    refuse_overwriting(output, *data.paths)
    refuse_overwriting(margins, *data.paths)
    settings = Settings(
        kernel=kernel,
        cost=1.0 if cost is None else cost,
        gamma=gamma,
        degree=degree,
        coef0=coef0,
        scale=scale,
        ranges=parse_ranges(ranges),
        class_weights="balanced" if class_weights == ["balanced"] else named_numbers(class_weights or []) or None,
        feature_map=feature_map,
        objective=objective,
        solver=solver,
        hard_margin=hard_margin,
        budget=budget,
        tolerance=tolerance,
        runs=RunSettings(align, not no_alarm, bad_below, tuple(listed(bad_runs)), tuple(listed(good_runs)), min_rows),
        seed=seed,
        **choices,
    )
    if margins:
        require_margins(settings)
    _warn_of_idle_options(settings)
    dataset = data.read()
    say(f"Training on {len(dataset):,} rows")
    model = train(dataset, settings)
    provenance: dict[str, Any] = model.provenance
    files = {output: model.to_json()}
    if margins:
        files[margins] = _margins_table(dataset, Settings(**provenance["settings"]))
    write_files(files)
    _print_model(model, provenance["solver"])
    say(f"Wrote {' and '.join(map(str, files))}")
    print_choices(model)


def _warn_of_idle_options(settings: "Settings") -> None:
    """An option that changes nothing usually means that another one was forgotten."""
    given, folded = settings.model_dump(exclude_defaults=True), settings.wants_tuning or settings.wants_probabilities
    for names, is_used, needed in (
        (["degree", "coef0"], settings.kernel == "poly", "--kernel poly"),
        (["gamma"], settings.kernel != "linear", "--kernel rbf or poly"),
        (["folds", "split"], folded or settings.specialists, "--tune or --probabilities"),
        (["novelty_balls"], settings.reject_novel, "--reject-novel"),
    ):
        for name in names:
            if name in given and not is_used:
                notice(f"--{name.replace('_', '-')} has no effect without {needed}")


def _margins_table(data: "Dataset", settings: "Settings") -> str:
    """Rows and classes are given by number, so that a spreadsheet finds no text of the user's to evaluate."""
    from plainsvm.trainer.margins import pair_margins

    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["pair", "row", "dual", "slack", "place"])
    for number, pair in enumerate(pair_margins(data, settings), start=1):
        rows, duals, slacks = pair.rows + 1, pair.solution.duals, pair.solution.slacks
        violators = set(pair.solution.violators.tolist())
        for i in pair.solution.support.tolist():
            place = "wrong side" if slacks[i] >= 1 else "inside margin" if i in violators else "on margin"
            table.writerow([number, rows[i], duals[i], slacks[i], place])
    return text.getvalue()


def _print_model(model: "Model", solver: dict[str, Any]) -> None:
    kernel = model.expansions[0].kernel
    terms = {"rbf": ["gamma"], "poly": ["gamma", "degree", "coef0"]}.get(kernel.kind, [])
    summary = [
        *_wrapped("classes", model.classes),
        ("kernel", ", ".join([kernel.kind, *(f"{term} {getattr(kernel, term):g}" for term in terms)])),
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


def _print_weights(model: "Model") -> None:
    (expansion,) = model.expansions
    names = [" × ".join(model.feature_names[j] for j in product) for product in expansion.factors()]
    if len(names) <= MOST_WEIGHTS_SHOWN and model.n_scores <= MOST_PAIRS_SHOWN:
        weights = [*(expansion.centres.T @ expansion.coefficients), model.intercepts]
        rows = ((name, *map(_figure, row)) for name, row in zip([*names, "intercept"], weights, strict=True))
        print()
        print_table(("weight, after scaling", *model.score_names), rows)


def _figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.4g}"
