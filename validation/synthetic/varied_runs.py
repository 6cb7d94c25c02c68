"""Synthetic runs: usual ones, and those that are too short, too long, displaced, spread, doubtful or misaligned."""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.program import Program
from plainsvm.model import Alarm, Floats, Status, Verdict
from plainsvm.prediction.alignment import MAX_ROWS, USUAL_DEVIATION
from plainsvm.validation import oracle
from plainsvm.validation.harness.cases import Cases, Run
from plainsvm.validation.harness.decoding import as_prediction, classified_rows
from plainsvm.validation.harness.module import Encoded, Module
from plainsvm.validation.mutation.instrumented_build import InstrumentedBuild, Trace, joined
from plainsvm.validation.synthetic.aimed_runs import RunSearch

LENGTH = 8
"""The rows of a synthetic run. A weight makes them count as enough for the alarm."""
RANDOM_RUNS = (16, 300)
"""The fewest and the most, whatever the budget."""
CANDIDATES = (64, 2_048)
"""The fewest and the most rows from which the aimed runs are put together."""
MOST_WEIGHT = 1 << 12
"""Even the longest aimed run counts as fewer than MAX_ROWS with it."""
LONGEST_RUN_BYTES = 1 << 27


def try_runs(instrumented: InstrumentedBuild, rows: Trace, on_boundaries: Encoded, predictions: int) -> Trace:
    """Runs of rows like those that have been tried, for about the work of so many predictions."""
    module, model = instrumented.module, instrumented.module.program.model
    valid = rows.replies.rows["status"] != Status.INVALID_INPUT
    maker = _Maker(module.program, rows.cases.rows[valid], rows.cases.rows[~valid], on_boundaries)
    usual = maker.usual()
    count = int(np.clip(predictions // Cases.without_rows(module, [usual]).predictions[0], *RANDOM_RUNS))
    count //= 2 if model.alarm and model.alignment else 1
    misaligned = [
        replace(usual, surveyed=maker.surveyed(maker.size(9))) for _ in range(count if model.alignment else 0)
    ]
    first = instrumented.trace(Cases.without_rows(module, [usual, *misaligned]))
    # The alarm is weighed only after a correction within its limits, so the other runs begin with one that is.
    tried = zip(first.cases.runs, first.replies.runs, strict=True)
    usual = next((run for run, (_, ending) in tried if ending["verdict"] != Verdict.CORRECTION_TOO_LARGE), usual)
    of_each_class = rows.cases.rows[np.unique(rows.replies.rows["class_index"], return_index=True)[1]]
    runs = [replace(usual, rows=np.concatenate([of_each_class, usual.rows])), *maker.at_the_limits(usual)]
    runs += [replace(usual, rows=maker.unusual(number)) for number in range(count if model.alarm else 0)]
    if model.alarm:
        candidates = maker.some(maker.valid, int(np.clip(predictions // 4, *CANDIDATES)))
        runs += _aimed_runs(instrumented, model.alarm, usual, candidates)
    second = instrumented.trace(Cases.without_rows(module, runs))
    rejecting = instrumented.trace(Cases.without_rows(module, maker.with_a_rejected_row(second)))
    return joined([first, second, rejecting])


def _aimed_runs(instrumented: InstrumentedBuild, alarm: Alarm, usual: Run, candidates: Encoded) -> list[Run]:
    """One for each verdict that needs aiming, and one of a single class. They begin as the usual run does."""
    module, program = instrumented.module, instrumented.module.program
    tried = replace(usual, rows=candidates, n_weighted=0)
    ((replies, _),) = instrumented.trace(Cases.without_rows(module, [tried])).replies.runs
    code = as_prediction(program, replies)
    if (code.class_index < 0).all():
        return []
    watched = oracle.watched(program.model, classified_rows(program, tried, replies, "aligned_row"))
    leads = oracle.leads(program.model, code.scores, np.maximum(code.class_index, 0))
    search = RunSearch(alarm, watched, code.class_index, leads)
    chosen = [*map(search.run_for, search.verdicts), search.of_one_class()]
    return [replace(usual, rows=candidates[rows], n_weighted=len(rows)) for rows in chosen]


def longest_run(module: Module) -> tuple[Cases, Cases] | None:
    """An aligned run of exactly MAX_ROWS rows, nearly all invalid, and the run of its valid rows alone.

    They must end alike. None if the model does not align, or has too many features for such a buffer.
    """
    program, alignment = module.program, module.program.model.alignment
    valid = program.nearest_input(probe_rows(program.model, 1))
    if not alignment or valid.nbytes * MAX_ROWS > LONGEST_RUN_BYTES:
        return None
    n_valid = min(1 << max(alignment.min_rows, 256).bit_length(), MAX_ROWS)
    invalid = program.nearest_input(np.full((MAX_ROWS // n_valid - 1, valid.shape[1]), np.nan))
    long, short = Run(valid, np.concatenate([valid, invalid]), MAX_ROWS), Run(valid, valid, n_valid)
    return Cases.without_rows(module, [long]), Cases.without_rows(module, [short])


@dataclass
class _Maker:
    program: Program
    valid: Encoded
    invalid: Encoded
    on_boundaries: Encoded

    def __post_init__(self) -> None:
        self.rng, self.model = np.random.default_rng(6), self.program.model
        self.least = self.model.alarm.min_rows if self.model.alarm else 1
        self.needed = self.model.alignment.min_rows if self.model.alignment else 0

    def size(self, doublings: int) -> float:
        """From an eighth upwards, evenly in its logarithm."""
        return float(np.ldexp(self.rng.uniform(1, 2), self.rng.integers(doublings) - 3))

    def some(self, rows: Encoded, count: int) -> Encoded:
        rows = rows if len(rows) else np.concatenate([self.valid, self.invalid])
        return np.asarray(rows[self.rng.integers(len(rows), size=count)])

    def encoded(self, x: Floats) -> Encoded:
        return self.program.nearest_input(np.clip(x, *self.model.ranges))

    def surveyed(self, drift: float) -> Encoded:
        """Two rows for each anchor, at the usual distance on either side; `drift` distorts them."""
        alignment = self.model.alignment
        if not alignment:
            return self.valid[:0]
        away = USUAL_DEVIATION * self.rng.choice([-1, 1], alignment.anchors.shape)
        u = np.concatenate([alignment.anchors + away, alignment.anchors - away])
        gain, offset = self.rng.uniform(-1, 1, (2, u.shape[1])) * drift
        gain = np.where(gain > 0, 1 + gain / 8, 1 / (1 - gain / 8))
        return self.encoded((u * gain + offset) / alignment.scales + alignment.origins)

    def around_classes(self, shift: float, spread: float) -> Encoded:
        """Pairs of rows on either side of displaced class centres, in units of the usual deviation."""
        alarm = self.model.alarm
        if not alarm:
            return self.some(self.valid, LENGTH)
        classes = self.rng.integers(len(alarm.centres), size=LENGTH // 2)
        moved, away = self.rng.uniform(-1, 1, (2, len(classes), alarm.centres.shape[1]))
        units = np.divide(1, alarm.scales, out=np.zeros_like(alarm.scales), where=alarm.scales != 0)[classes]
        sides = [alarm.centres[classes] + (shift * moved + side * spread * away) * units for side in (-1, 1)]
        window, rows = self.model.window, np.concatenate(sides)
        return self.encoded(window.invert(rows) if window else rows)

    def with_a_rejected_row(self, tried: Trace) -> list[Run]:
        """For each verdict, the last run that got it, with one invalid row more. That is too few to flag it."""
        if not (self.model.alarm and self.model.alarm.max_rejected):
            return []
        by_verdict = {end["verdict"]: run for run, (_, end) in zip(tried.cases.runs, tried.replies.runs, strict=True)}
        weight = min(1 << int(1 / (self.model.alarm.max_rejected * LENGTH)).bit_length(), MOST_WEIGHT)
        return [
            replace(run, rows=np.concatenate([run.rows, self.some(self.invalid, 1)]), weight=max(run.weight, weight))
            for run in by_verdict.values()
        ]

    def unusual(self, number: int) -> Encoded:
        match number % 4:
            case 0:
                return self.around_classes(self.size(6), 1)
            case 1:
                return self.around_classes(0, self.size(7))
            case 2:
                return self.some(self.on_boundaries, LENGTH)
        return self.some(self.valid, LENGTH)

    def usual(self) -> Run:
        surveyed, weight = self.surveyed(0), 1 << ((self.least - 1) // LENGTH).bit_length()
        return Run(self.around_classes(0, 1), surveyed, max(self.needed, len(surveyed)), LENGTH, weight)

    def at_the_limits(self, usual: Run) -> list[Run]:
        rows, surveyed, needed, invalid = usual.rows, usual.surveyed, self.needed, self.some(self.invalid, LENGTH)
        mostly_invalid = np.concatenate([rows[: LENGTH // 4], invalid[LENGTH // 4 :]])
        runs = [
            Run(rows[:0], surveyed[:0], 0),
            replace(usual, rows=mostly_invalid),
            replace(usual, rows=np.concatenate([rows, invalid[:1]])),
            replace(usual, rows=self.around_classes(0, 0)),
            *(self.of_length(usual, length) for length in (self.least - 1, self.least, MAX_ROWS, MAX_ROWS + 2)),
        ]
        if needed:  # too few valid rows to align, just enough, and too many
            spoilt = np.concatenate([invalid[:1], surveyed])[:needed]
            runs += [Run(mostly_invalid, spoilt, needed), Run(rows, surveyed[:needed], needed)]
            runs.append(Run(rows, surveyed, MAX_ROWS + 1))
        return runs

    def of_length(self, usual: Run, length: int) -> Run:
        """The fewest rows that, with a weight, count as so many."""
        shift = min(range(32), key=lambda bits: (length >> bits) + length % (1 << bits))
        weighted, rest = divmod(length, 1 << shift)
        rows = np.resize(usual.rows, (weighted + rest, usual.rows.shape[1]))
        return replace(usual, rows=rows, n_weighted=weighted, weight=1 << shift)
