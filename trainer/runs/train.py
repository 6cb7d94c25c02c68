"""Training with runs: the alignment, the classifier on the aligned runs, and the alarm from runs held out in turn."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Alignment, Ints, Model, describe_inputs
from plainsvm.parallel import serial_blas
from plainsvm.prediction.alignment import MAX_ROWS, estimate_correction
from plainsvm.prediction.runs import split_runs
from plainsvm.progress import advance, notice, say
from plainsvm.provenance import AlarmCalibration, NoAlarm, Provenance, read_provenance
from plainsvm.text import counted, listing, percent, some_of
from plainsvm.trainer.fit.transform import within_domain
from plainsvm.trainer.runs.settings import RunSettings
from plainsvm.trainer.runs.trials import Bench, TrialRun
from plainsvm.windows import described

MIN_RUNS, MIN_RUN_ROWS = 5, 20
"""An alarm needs so many runs of so many rows."""
MAX_ALIGNMENT_MIN_ROWS = 50
N_FOLDS, N_LARGE_FOLDS, LARGE_ROWS = 7, 3, 100_000
"""Each fold is a whole fit, so large data has fewer."""
MAX_TRIED_RUNS = 100
N_MIXES, N_FAULTS = 240, 1100

Fit = Callable[[Dataset], Model]


def train_with_runs(data: Dataset, fit: Fit, settings: RunSettings, seed: int = 0) -> Model:
    """`fit` trains a classifier of single rows. Without runs and alignment, its model is the result."""
    _check(data, settings)
    model = _fit(_learnable(data, settings), fit, settings, seed)
    if model.alignment and (unmoved := _unmoved(data, model.alignment)):
        notice(
            f"--align leaves {listing(unmoved)} as measured: with so long a tail, an error in the offset would "
            "outweigh the classes. To align such a feature, store its logarithm or asinh in the data; "
            "--transform acts only after the alignment"
        )
    if settings.align and not data.runs:
        notice("without a run column, the data is aligned as one run, and so is each input to the model")
    if model.alignment and (short := [n for n, r in _named_runs(data).items() if len(r) < model.alignment.min_rows]):
        notice(
            f"{counted(len(short), 'run')}, such as {short[0]!r}, had under {model.alignment.min_rows} rows: "
            "they cannot be aligned, and are left out of training"
        )
    if not (data.runs and settings.alarm):
        return model

    runs = _tried_runs(data, settings, seed)
    if len(runs) < MIN_RUNS:
        needed = f"{MIN_RUNS} runs of at least {MIN_RUN_ROWS} rows"
        return without_alarm(model, f"too few runs: calibration needs {needed}, and the data has {len(runs)} so long")
    names, trials, adapts = list(runs), [], bool(model.alignment and model.alignment.mixture)
    n_folds = min(N_LARGE_FOLDS if len(data) > LARGE_ROWS else N_FOLDS, len(names))
    for fold in range(n_folds):
        held_out = names[fold::n_folds]
        rest = np.ones(len(data), dtype=bool)
        rest[np.concatenate([runs[name] for name in held_out])] = False
        try:
            fold_model = _fit(_learnable(data.take(rest), settings), fit, settings, seed, adapts)
        except InputError as error:
            return without_alarm(model, f"without run {', '.join(held_out)}, no model can be trained: {error}")
        trials += _trials(fold_model, model, data, runs, held_out, seed)
        advance("Calibrating the alarm", fold + 1, n_folds)
    model = _with_alarm(model, trials, data, settings, _min_rows(data, settings), held_out=True)
    if isinstance(record := read_provenance(model.provenance).alarm, AlarmCalibration):
        real = [trial for trial in trials if trial.kind == "real" and trial.run not in settings.bad_runs]
        record = record.replace(folds=n_folds, confusion=_confusion(real, len(model.classes)))
        model = Provenance(alarm=record).added_to(model)
    return model


def _confusion(trials: list[TrialRun], n_classes: int) -> list[list[float]]:
    """Of the rows that got a class."""
    counts = np.zeros((n_classes, n_classes))
    for trial in trials:
        known = (trial.truth >= 0) & (trial.class_index >= 0)
        np.add.at(counts, (trial.truth[known], trial.class_index[known]), 1)
    return [list(map(float, row)) for row in counts]


def aligned_for_training(data: Dataset, settings: RunSettings, seed: int = 0) -> Dataset:
    """The rows that the classifier will learn from, for choosing its settings."""
    _check(data, settings)
    data = _learnable(data, settings)
    return _align(data, settings, seed)[1] if settings.align else data


def carry_over(parent: Model, small: Model, data: Dataset, seed: int = 0) -> Model:
    """Give a compacted classifier its parent's alignment, and an alarm that is calibrated for its own scores."""
    if not (parent.alarm or parent.alignment):
        return small
    if parent.window and small.window:
        rest, features = small.after_window, described(data, small.window, small.ranges)
        rest = _with_runs_of(parent, rest, features, seed)
        return rest.behind(small.window, small.inputs, small.recording_column)
    return _with_runs_of(parent, small, data, seed)


def _with_runs_of(parent: Model, small: Model, data: Dataset, seed: int) -> Model:
    model = small.replace(alignment=parent.alignment, alarm=None, run_column=parent.run_column)
    if not parent.alarm:
        return model
    record, settings = read_provenance(parent.provenance).alarm, RunSettings()
    if isinstance(record, AlarmCalibration):
        settings = RunSettings(bad_below=record.bad_below, bad_runs=record.bad_runs, good_runs=record.good_runs)
    data = data.take(np.flatnonzero(np.isfinite(data.x).all(axis=1)))
    runs = _tried_runs(data, settings, seed) if data.runs and data.labels else {}
    if len(runs) < MIN_RUNS:
        raise InputError(
            f"this model has an alarm, which must be calibrated again for the smaller model; that needs labelled "
            f"data with the column {parent.run_column!r} and {MIN_RUNS} runs of at least {MIN_RUN_ROWS} rows"
        )
    trials = _trials(model.replace(alarm=None), model, data, runs, runs, seed)
    settings = replace(settings, good_runs=tuple(name for name in settings.good_runs if name in runs))
    return _with_alarm(model, trials, data, settings, parent.alarm.min_rows, held_out=False)


def _unmoved(data: Dataset, alignment: Alignment) -> list[str]:
    """The features that vary, and yet are never corrected."""
    moved = np.any([np.c_[step.gain, step.offset].any(axis=1) for step in alignment.steps], axis=0)
    return [data.feature_names[j] for j in np.flatnonzero(~moved & (np.ptp(data.x, axis=0) > 0))]


def _named_runs(data: Dataset) -> dict[str, Ints]:
    return {str(run): rows for run, rows in split_runs(data.runs, len(data)).items()}


def runs_hold_one_class(data: Dataset) -> bool:
    if not (data.runs and data.labels):
        return False
    pairs = data.runs.codes * len(data.labels.values) + data.labels.codes
    return len(np.unique(pairs)) == len(np.unique(data.runs.codes))


def _check(data: Dataset, settings: RunSettings) -> None:
    if settings.align and runs_hold_one_class(data):
        raise InputError(
            "--align needs runs that hold several classes, and each of these holds one; give the files of one "
            "specimen one name in the folders of their classes, or name the runs with --run"
        )
    labelled = (*settings.bad_runs, *settings.good_runs)
    if not data.runs:
        if labelled or settings.bad_below:
            raise InputError("telling bad runs from good ones needs a run column (--run)")
        return
    known = set(map(str, data.runs.values))
    for name in labelled:
        if name not in known:
            raise InputError(f"run {name!r} is labelled good or bad, but is not in the column {data.runs.column!r}")


def _learnable(data: Dataset, settings: RunSettings) -> Dataset:
    if not (data.runs and settings.bad_runs):
        return data
    kept = np.array([str(run) not in settings.bad_runs for run in data.runs.values])[data.runs.codes]
    if not kept.any():
        raise InputError("every run is labelled bad, so nothing is left to train on")
    return data.take(kept)


def _min_rows(data: Dataset, settings: RunSettings) -> int:
    median = np.median([len(rows) for rows in _named_runs(data).values()])
    return settings.min_rows or int(np.clip(median // 4, 10, 200))


def _align(data: Dataset, settings: RunSettings, seed: int, adapts: bool | None = None) -> tuple[Alignment, Dataset]:
    """The classifier learns from runs that were aligned without their labels, as those that it will meet are."""
    from plainsvm.trainer.runs.alignment import fit_alignment

    min_rows = min(_min_rows(data, settings), MAX_ALIGNMENT_MIN_ROWS)
    usable = [rows[:: -(-len(rows) // MAX_ROWS)] for rows in _named_runs(data).values() if len(rows) >= min_rows]
    if not usable:
        raise InputError(f"alignment needs a run of at least {min_rows} rows")
    data = data.take(np.sort(np.concatenate(usable)))
    x = np.empty(data.x.shape)
    with serial_blas():
        alignment = fit_alignment(data, min_rows, seed, adapts)
        for rows in _named_runs(data).values():
            correction = estimate_correction(alignment, data.x[rows])
            assert correction
            x[rows] = correction.apply(data.x[rows])
    return alignment, replace(data, x=np.clip(x, data.x.min(axis=0), data.x.max(axis=0)))


def _fit(data: Dataset, fit: Fit, settings: RunSettings, seed: int, adapts: bool | None = None) -> Model:
    if not settings.align:
        return fit(data)
    alignment, corrected = _align(data, settings, seed, adapts)
    model, inputs = fit(corrected), []
    # The inputs are still the raw ones, which lie further apart than the corrected.
    for given, raw, column in zip(model.inputs, describe_inputs(data.feature_names, data.x), data.x.T, strict=True):
        ranged = raw if given.range_is_guessed else raw.with_range(given.low, given.high)
        inputs.append(ranged.with_step(given.step, column) if given.step else ranged)
    return model.replace(inputs=within_domain(inputs, model.transform), alignment=alignment)


def _tried_runs(data: Dataset, settings: RunSettings, seed: int) -> dict[str, Ints]:
    """The runs that are long enough to show their accuracy: all that are labelled, and a sample of the others."""
    runs = {name: rows for name, rows in _named_runs(data).items() if len(rows) >= MIN_RUN_ROWS}
    sample = set(np.random.default_rng(seed).permutation(list(runs))[:MAX_TRIED_RUNS].tolist())
    return {
        name: rows for name, rows in runs.items() if name in sample or name in settings.bad_runs + settings.good_runs
    }


def _trials(
    tried: Model, final: Model, data: Dataset, runs: dict[str, Ints], names: Iterable[str], seed: int
) -> list[TrialRun]:
    bench = Bench(tried, final, data.x.mean(axis=0), _deviations(data))
    n_mixes, n_faults = -(-N_MIXES // len(runs)), -(-N_FAULTS // len(runs))
    order = {name: index for index, name in enumerate(runs)}
    with serial_blas():
        return [
            trial
            for name in names
            for trial in bench.trials(name, data.take(runs[name]), n_mixes, n_faults, [seed, order[name]])
        ]


def _deviations(data: Dataset) -> np.ndarray:
    return np.asarray(data.x.std(axis=0) * (np.ptp(data.x, axis=0) > 0))


def _with_alarm(
    model: Model, trials: list[TrialRun], data: Dataset, settings: RunSettings, min_rows: int, held_out: bool
) -> Model:
    from plainsvm.trainer.runs.alarm import CannotCalibrate, calibrate

    try:
        with serial_blas():
            alarm, record = calibrate(model, trials, settings, min_rows, _deviations(data), held_out)
    except CannotCalibrate as reason:
        return without_alarm(model, str(reason))
    bad, mixes = record.simulated_bad, record.simulated_mixes
    say(
        f"Alarm for runs below {percent(record.bad_below, 1)} accuracy, "
        f"calibrated on {counted(len(record.runs), 'run')}: it flags "
        f"{bad.flagged} of {bad.runs} simulated bad runs, and {mixes.flagged} of {mixes.runs} good runs "
        "with a simulated mix of classes"
    )
    for flagged, what in ((False, "misses the bad"), (True, "flags the good")):
        runs = [run for run in record.runs if run.flagged == flagged]
        if wrong := [r.run for r in runs if (r.run in settings.good_runs if flagged else r.bad)]:
            notice(
                f"the alarm {what} {counted(len(wrong), 'run')} ({some_of(wrong)}): its signals do not set them apart"
            )
    return Provenance(alarm=record).added_to(model.replace(alarm=alarm))


def without_alarm(model: Model, reason: str) -> Model:
    notice(f"the model has no alarm and gives no verdict on runs ({reason})")
    return Provenance(alarm=NoAlarm(reason=reason)).added_to(model.replace(alarm=None))
