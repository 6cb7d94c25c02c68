"""The options of `train` for tuning and decisions, and the tables that show how they turned out."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from decimal import Decimal
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plainsvm.cli.console import print_table
from plainsvm.cli.options import Command, listed
from plainsvm.errors import CheckFailed, InputError

if TYPE_CHECKING:
    from plainsvm.model import Model

SHOWN_POINTS = 8
SPECIALIST_FORM = "A,B[:cost=C][:gamma=G][:features=X,Y]"


def _number(text: str) -> float:
    try:
        return float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
    except ArithmeticError:
        raise InputError(f"{text!r} is not a number") from None


def _share(text: str) -> float:
    if not 0 <= (share := _number(text)) <= 1:
        raise InputError(f"{text} is not between 0 and 1; write 0.95 or 95%")
    return share


def _numbers(text: str) -> list[float]:
    return [_number(part) for part in text.split(",")]


def named_numbers(
    entries: Sequence[str], read: Callable[[str], float] = _number, bare: str | None = None
) -> dict[str, float]:
    """NAME=VALUE entries. A value alone is for the name `bare`."""
    values = {}
    for entry in entries:
        name, equals, value = entry.rpartition("=")
        if not equals and bare is None:
            raise InputError(f"{entry!r} lacks '=' and a number")
        values[name if equals else str(bare)] = read(value)
    return values


def _limits(entries: Sequence[str]) -> dict[str, float]:
    return named_numbers(entries, _share, bare="*")


def _two_classes(text: str) -> list[str]:
    if len(names := listed(text)) != 2:
        raise InputError(f"{text!r} is not two classes with a comma; put a name that has a comma in double quotes")
    return names


def _loss_matrix(entries: Sequence[str]) -> dict[str, dict[str, float]]:
    matrix: dict[str, dict[str, float]] = {}
    for pair, value in named_numbers(entries).items():
        true, predicted = _two_classes(pair)
        matrix.setdefault(true, {})[predicted] = value
    return matrix


def _specialist(text: str) -> dict[str, Any]:
    classes, *parts = re.split(r":(?=\w+=)", text)
    readers: dict[str, Callable[[str], Any]] = {"cost": _number, "gamma": _number, "features": listed}
    specialist = {"classes": _two_classes(classes)}
    for key, value in (part.split("=", 1) for part in parts):
        if key not in readers:
            raise InputError(f"a specialist has no {key!r}; the form is {SPECIALIST_FORM}")
        specialist[key] = readers[key](value)
    return specialist


ONE, MANY = str | None, list[str] | None
# fmt: off
_OPTIONS: dict[str, tuple[str, Any, str | None, Callable[[Any], Any], str]] = {
    # setting: flag, type, metavar, reader, help
    "tune": ("--tune", bool, None, bool, "Choose cost, gamma and degree by cross-validation."),
    "costs": ("--costs", ONE, "C,C,...", _numbers, "Tune over these costs. Default: around --cost."),
    "gammas": ("--gammas", ONE, "G,G,...", _numbers, "Tune over these gammas. Default: around --gamma."),
    "degrees": ("--degrees", ONE, "D,D,...", _numbers, "Tune over these degrees. Default: 2,3,4."),
    "folds": ("--folds", int | None, "N", int, "Folds of cross-validation. Default: 5."),
    "split": ("--split", ONE, "runs|rows", str, "What a fold holds out. Default: runs, where that can be."),
    "min_accuracy": ("--min-accuracy", ONE, "SHARE", _share, "Tune to reach this accuracy, such as 95%."),
    "min_recall": ("--min-recall", MANY, "[CLASS=]SHARE", _limits, "Tune to reach this recall. Repeatable."),
    "min_pair_accuracy": (
        "--min-pair-accuracy", MANY, "[A,B=]SHARE", _limits, "Tune to reach this accuracy within a pair. Repeatable."
    ),
    "class_bias": ("--class-bias", MANY, "CLASS=B", named_numbers, "Shift the decision towards a class. Repeatable."),
    "probabilities": ("--probabilities", bool, None, bool, "Add calibrated probabilities, which then decide."),
    "priors": ("--prior", MANY, "CLASS=SHARE", named_numbers, "A share in deployment. Repeat for each class."),
    "loss_matrix": ("--loss", MANY, "TRUE,GIVEN=LOSS", _loss_matrix, "What an error costs, if not 1. Repeatable."),
    "doubt_below": ("--doubt-below", ONE, "SHARE", _share, "Give no class where its probability is lower."),
    "reject_novel": ("--reject-novel", bool, None, bool, "Give no class to a row far from all training rows."),
    "novelty_balls": ("--novelty-balls", int | None, "N", int, "Balls that cover the training rows. Default: 4."),
    "specialists": (
        "--specialist", MANY, "A,B[:KEY=VALUE]", lambda entries: list(map(_specialist, entries)),
        f"Give a pair its own settings: {SPECIALIST_FORM}. With none, they are tuned. Repeatable.",
    ),
    "jobs": ("--jobs", int | None, "N", int, "Fits of cross-validation that run at once. Default: one a core."),
    "dask": ("--dask", ONE, "ADDRESS", str, "Cross-validate on this Dask scheduler, which is sent the rows."),
}
# fmt: on


def with_choices(command: Command) -> Command:
    """Shows a command's parameter `choices`, a dict of settings, as the options above."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        choices = {}
        for name, (flag, _, _, read, _) in _OPTIONS.items():
            if (given := arguments.pop(name)) not in (None, []):
                try:
                    choices[name] = read(given)
                except InputError as error:
                    raise InputError(f"{flag}: {error}") from None
        with ExitStack() as stack:
            if address := choices.pop("dask", None):
                from plainsvm.trainer.jobs import dask_cluster

                stack.enter_context(dask_cluster(address))
            if (jobs := choices.pop("jobs", None)) is not None:
                from joblib import parallel_config

                if jobs < 1:
                    raise InputError("--jobs must be at least 1")
                stack.enter_context(parallel_config(n_jobs=jobs))
            command(choices=choices, **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        p.replace(kind=keyword) for p in inspect.signature(command).parameters.values() if p.name != "choices"
    ]
    for name, (flag, kind, metavar, _, help) in _OPTIONS.items():
        annotation = Annotated[kind, typer.Option(flag, metavar=metavar, help=help)]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(name, keyword, default=False if kind is bool else None, annotation=annotation)
        )
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options


def print_choices(model: "Model") -> None:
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
