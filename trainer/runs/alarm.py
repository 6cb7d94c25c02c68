"""Calibrating the alarm: its limits, and then a logistic regression for the bad trials that they let through."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from plainsvm.model import Alarm, Floats, Model, Verdict
from plainsvm.prediction.alarm import Tally, judge, tally
from plainsvm.prediction.alignment import MAX_DEVIATION
from plainsvm.provenance import AlarmCalibration, SimulatedRuns, TriedRun
from plainsvm.text import percent
from plainsvm.trainer.runs.limits import bin_widths, channel_limits, correction_limits, pile_limits, share_limits
from plainsvm.trainer.runs.settings import RunSettings
from plainsvm.trainer.runs.trials import TrialRun

DEFAULT_LOSS = 0.10
"""Unless the user says otherwise, a run is bad when it is this much less accurate than the median run."""
BORDER = 0.05
"""A simulated fault that ends less than this below the accuracy of a bad run teaches nothing."""
INSIDE_SHARE = 0.1
REJECTED_ALLOWANCE = 0.05
MILD_CHANGE = 4
"""Of a class's share: threefold, and what chance adds."""
RIDGE = 5e-3
MISSED, FALSE_ALARMS = 0.06, 0.05
"""The limit may miss this share of the milder half of the bad trials, but rings for at most that of the good ones."""
MIN_GOOD_RUNS, MIN_BAD_TRIALS = 2, 10


class CannotCalibrate(Exception):
    """The message says why the trials cannot calibrate an alarm."""


@dataclass(frozen=True, eq=False)
class _Groups:
    """A trial that is neither clearly good nor clearly bad is in none of them."""

    good: list[TrialRun]
    """Good runs, also under other mixes, whatever the mix does to the accuracy."""
    harmless: list[TrialRun]
    """Good runs that are not bad in spite of a simulated laboratory or fault."""
    spoiled: list[TrialRun]
    """Good runs that a simulated fault made bad, the worst first."""
    bad: list[TrialRun]
    lacking: list[TrialRun]
    """Good runs without one of their classes."""


def calibrate(
    model: Model, trials: list[TrialRun], settings: RunSettings, min_rows: int, deviations: Floats, held_out: bool
) -> tuple[Alarm, AlarmCalibration]:
    """The alarm, and its record."""
    accuracy = {trial.run: trial.accuracy for trial in trials if trial.kind == "real"}
    usual = float(np.median([value for run, value in accuracy.items() if run not in settings.bad_runs]))
    bad_below = settings.bad_below or usual - DEFAULT_LOSS
    groups = _sort(trials, accuracy, settings, bad_below, usual)
    real = [trial for trial in groups.good if trial.kind == "real"]
    if len(real) < MIN_GOOD_RUNS:
        raise CannotCalibrate(
            f"fewer than {MIN_GOOD_RUNS} runs are good: the median held-out accuracy is {percent(usual, 1)}"
        )

    if len(groups.spoiled) < MIN_BAD_TRIALS and not groups.bad:
        raise CannotCalibrate(f"no run, and hardly a simulated fault, has an accuracy below {percent(bad_below, 1)}")

    alarm = _describe(real, len(model.classes), deviations)
    widths = bin_widths(model, alarm.scales, [trial.x[trial.class_index >= 0] for trial in real])
    alarm = alarm.replace(pile_limits=np.column_stack([widths, np.ones(len(widths))]))
    tallies = {trial: tally(alarm, trial.x, trial.class_index, trial.lead) for trial in trials}
    runs, accurate = [trial for trial in trials if trial.kind == "real"], groups.good + groups.harmless

    labelled = [_shares(run, model) for run in runs if run.run not in settings.bad_runs]

    def of(group: list[TrialRun]) -> list[Tally]:
        return [tallies[trial] for trial in group]

    def rings(group: list[TrialRun]) -> list[bool]:
        return [judge(alarm, tallies[trial], trial.correction)[0].verdict != Verdict.RELIABLE for trial in group]

    without = [of([trial for trial in groups.lacking if k not in trial.truth]) for k in range(len(model.classes))]
    ends, clear_shares = share_limits(of(real), of(groups.harmless), without, np.array(labelled))
    alarm = alarm.replace(
        max_rejected=min(max(trial.rejected for trial in groups.good) + REJECTED_ALLOWANCE, 1.0),
        correction_limits=_correction_limits(model, groups.good, accurate, deviations),
        channel_limits=channel_limits(of(real), of(groups.good), of(accurate)),
        share_limits=ends,
        clear_shares=clear_shares,
        pile_limits=np.column_stack([widths, pile_limits(of(real), of(groups.good))]),
    )
    let_through = (
        _signals(alarm, [sums for sums, rang in zip(of(group), rings(group), strict=True) if not rang])
        for group in (groups.good, groups.harmless, groups.spoiled, groups.bad)
    )
    inside, spread, shift = np.split(_weights(*let_through), [len(model.classes), 2 * len(model.classes)])
    alarm = alarm.replace(
        inside_weights=inside, spread_weights=spread, shift_weights=shift.reshape(alarm.centres.shape)
    )
    own = {run.run: _shares(run, model) for run in runs}
    remixed = [t for t in groups.good if t.kind == "remixed" and _is_mild(_shares(t, model), own[t.run])]
    return alarm.replace(min_rows=min_rows), AlarmCalibration(
        bad_below=bad_below,
        runs=[
            TriedRun(run=trial.run, accuracy=trial.accuracy, bad=trial in groups.bad, flagged=flagged)
            for trial, flagged in zip(runs, rings(runs), strict=True)
        ],
        simulated_bad=SimulatedRuns(runs=len(groups.spoiled), flagged=sum(rings(groups.spoiled))),
        simulated_mixes=SimulatedRuns(runs=len(remixed), flagged=sum(rings(remixed))),
        held_out=held_out,
        bad_runs=settings.bad_runs,
        good_runs=settings.good_runs,
    )


def _shares(trial: TrialRun, model: Model) -> Floats:
    """By the labels."""
    return np.asarray(np.mean(trial.truth[:, None] == np.arange(len(model.classes)), axis=0))


def _is_mild(shares: Floats, own: Floats) -> bool:
    """Whether a mix is one that should not ring. In the others a class has vanished or multiplied."""
    return bool(((shares <= MILD_CHANGE * own) & (own <= MILD_CHANGE * shares)).all())


def _sort(
    trials: list[TrialRun], accuracy: dict[str, float], settings: RunSettings, bad_below: float, usual: float
) -> _Groups:
    gap = max(usual - bad_below, 0)
    bad = {run for run in accuracy if accuracy[run] < bad_below} - set(settings.good_runs) | set(settings.bad_runs)
    good = {run for run in accuracy if accuracy[run] >= bad_below + gap / 2} - bad | set(settings.good_runs)
    border = min(BORDER, gap / 2)
    faulty = sorted((t for t in trials if t.kind == "faulty" and t.run in good), key=lambda trial: trial.accuracy)
    return _Groups(
        good=[trial for trial in trials if trial.kind in ("real", "remixed") and trial.run in good],
        harmless=[trial for trial in faulty if trial.accuracy >= bad_below],
        spoiled=[trial for trial in faulty if trial.accuracy < min(bad_below, accuracy[trial.run]) - border],
        bad=[trial for trial in trials if trial.kind == "real" and trial.run in bad],
        lacking=[trial for trial in trials if trial.kind == "lacking" and trial.run in good],
    )


def _describe(real: list[TrialRun], n_classes: int, deviations: Floats) -> Alarm:
    """What is usual for each predicted class, in an alarm that has no weights yet."""
    x, lead = np.vstack([trial.x for trial in real]), np.concatenate([trial.lead for trial in real])
    class_index = np.concatenate([trial.class_index for trial in real])
    if (class_index < 0).all():
        raise CannotCalibrate("the model rejects every row")
    margin = np.quantile(lead[class_index >= 0], INSIDE_SHARE)
    described = []
    for index in range(n_classes):
        member = class_index == index
        member = member if member.sum() > 1 else class_index >= 0
        centre = x[member].mean(axis=0)
        # A feature that never varied in training has no scale, and so no say.
        scale = (deviations > 0) / np.maximum(x[member].std(axis=0), np.where(deviations > 0, 0.05 * deviations, 1))
        for _ in range(3):  # towards the point about which the clipped deviations cancel
            clipped = np.clip((x[member] - centre) * scale, -MAX_DEVIATION, MAX_DEVIATION)
            centre = centre + clipped.mean(axis=0) / np.where(scale > 0, scale, 1)
        described.append((centre, scale, (lead[member] < margin).mean(), np.abs(clipped).sum(axis=1).mean()))
    centres, scales, inside, spread = map(np.array, zip(*described, strict=True))
    return Alarm(
        min_rows=1,
        max_rejected=1.0,
        margin=margin,
        centres=centres,
        scales=scales,
        usual_inside=inside,
        usual_spread=spread,
        inside_weights=np.zeros(n_classes),
        shift_weights=np.zeros_like(centres),
        spread_weights=np.zeros(n_classes),
    )


def _correction_limits(
    model: Model, good: list[TrialRun], accurate: list[TrialRun], deviations: Floats
) -> Floats | None:
    if not model.alignment:
        return None
    none = np.zeros((len(deviations), 2))
    of_good, of_accurate = (
        np.array([none if trial.correction is None else trial.correction for trial in group])
        for group in (good, accurate)
    )
    return correction_limits(of_good, of_accurate, deviations * model.alignment.scales)


def _signals(alarm: Alarm, tallies: list[Tally]) -> Floats:
    signals = np.empty((len(tallies), 2 * len(alarm.centres) + alarm.centres.size))
    for row, sums in zip(signals, tallies, strict=True):
        inside, shift, spread = sums.signals(alarm)
        row[:] = np.concatenate([inside, spread, shift.ravel()])
    return signals


def _weights(good: Floats, harmless: Floats, spoiled: Floats, bad: Floats) -> Floats:
    """Of the signals, none negative, such that the alarm rings above 1. They are 0 where the limits do all."""
    if not (len(good) and len(spoiled) + len(bad)):
        return np.zeros(good.shape[1])
    weights, border = _regress([(good, -1, 0.25), (harmless, -1, 0.25), (spoiled, 1, 0.5), (bad, 1, 0.1)])
    milder = spoiled[len(spoiled) // 2 :]
    must_ring = [np.quantile(milder @ weights, MISSED)] if len(milder) else []
    must_ring += [0.98 * (bad @ weights).min()] if len(bad) else []
    limit = max(min([border, *must_ring]), np.quantile(good @ weights, 1 - FALSE_ALARMS))
    return weights / limit if limit > 1e-6 else np.zeros(len(weights))


def _regress(groups: list[tuple[Floats, int, float]]) -> tuple[Floats, float]:
    """From (signals, +1 if bad, the group's weight): the weights, and the risk at which the odds are even."""
    signals = np.vstack([group for group, _, _ in groups])
    signs = np.concatenate([np.full(len(group), sign) for group, sign, _ in groups])
    shares = np.concatenate([np.full(len(group), share / max(len(group), 1)) for group, _, share in groups])
    units = np.maximum(signals.std(axis=0), 0.02)
    design = np.column_stack([signals / units, -np.ones(len(signals))]) * signs[:, None]
    ridge = np.append(np.full(len(units), RIDGE), 0)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        margins = design @ parameters
        value = shares @ np.logaddexp(0, -margins) + ridge @ parameters**2
        return value, 2 * ridge * parameters - (shares * expit(-margins)) @ design

    bounds = [(0, None)] * len(units) + [(None, None)]
    solution = minimize(loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return solution[:-1] / units, float(solution[-1])
