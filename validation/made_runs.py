"""Made-up runs: usual ones, and those that are too short, too long, displaced, spread, doubtful or misaligned."""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.program import Program
from plainsvm.model import Floats, Status, Verdict
from plainsvm.runs import MAX_ROWS
from plainsvm.validation.cases import Cases, Encoded, Run
from plainsvm.validation.probing import ProbedProgram, Trace, joined

LENGTH = 8
RANDOM_RUNS = (16, 300)


def try_runs(probed: ProbedProgram, rows: Trace, on_boundaries: Encoded, predictions: int) -> Trace:
    """Runs of rows like those that have been tried, for about the work of so many predictions."""
    module, model = probed.module, probed.module.program.model
    valid = rows.replies.rows["status"] != Status.INVALID_INPUT
    maker = _Maker(module.program, rows.cases.rows[valid], rows.cases.rows[~valid], on_boundaries)
    traces = [probed.trace(Cases.without_rows(module, maker.at_the_limits()))]
    count = int(np.clip(predictions // traces[0].cases.predictions[0], *RANDOM_RUNS))
    usual = traces[0].cases.runs[0]
    if model.alignment:
        misaligned = [replace(usual, surveyed=maker.surveyed(maker.size(9))) for _ in range(count // 2)]
        traces.append(probed.trace(Cases.without_rows(module, misaligned)))
        # The alarm is weighed only after a correction within its limits.
        verdicts = [ending["verdict"] for _, ending in joined(traces).replies.runs]
        tried = zip([usual, *misaligned], [verdicts[0], *verdicts[-len(misaligned) :]], strict=True)
        usual = next((run for run, verdict in tried if verdict != Verdict.CORRECTION_TOO_LARGE), usual)
    if model.alarm:
        unusual = [replace(usual, rows=maker.unusual(number)) for number in range(count // (1 + bool(model.alignment)))]
        traces.append(probed.trace(Cases.without_rows(module, unusual)))
    return joined(traces)


@dataclass
class _Maker:
    program: Program
    valid: Encoded
    invalid: Encoded
    on_boundaries: Encoded

    def __post_init__(self) -> None:
        self.rng, self.model = np.random.default_rng(6), self.program.model
        self.least = self.model.alarm.min_rows if self.model.alarm else 1

    def size(self, doublings: int) -> float:
        """From an eighth upwards, evenly in its logarithm."""
        return float(np.ldexp(self.rng.uniform(1, 2), self.rng.integers(doublings) - 3))

    def some(self, rows: Encoded, count: int) -> Encoded:
        rows = rows if len(rows) else np.concatenate([self.valid, self.invalid])
        return np.asarray(rows[self.rng.integers(len(rows), size=count)])

    def encoded(self, x: Floats) -> Encoded:
        return self.program.encode(np.clip(x, *np.array([(f.low, f.high) for f in self.model.features]).T))

    def surveyed(self, drift: float) -> Encoded:
        """Two rows for each anchor, at the usual distance on either side; `drift` distorts them."""
        alignment = self.model.alignment
        if not alignment:
            return self.valid[:0]
        away = alignment.widths * self.rng.choice([-1, 1], alignment.widths.shape)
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
        return self.encoded(np.concatenate(sides))

    def unusual(self, number: int) -> Encoded:
        kinds = (
            lambda: self.around_classes(self.size(6), 1),
            lambda: self.around_classes(0, self.size(7)),
            lambda: self.some(self.on_boundaries, LENGTH),
            lambda: self.some(self.valid, LENGTH),
        )
        return kinds[number % len(kinds)]()  # type: ignore[no-untyped-call]

    def at_the_limits(self) -> list[Run]:
        """The first is a usual run."""
        surveyed, rows = self.surveyed(0), self.around_classes(0, 1)
        needed = self.model.alignment.min_rows if self.model.alignment else 0
        weight = 1 << ((self.least - 1) // LENGTH).bit_length()
        usual = Run(rows, surveyed, max(needed, len(surveyed)), LENGTH, weight)
        mixed = np.concatenate([rows[: LENGTH // 4], self.some(self.invalid, LENGTH - LENGTH // 4)])
        runs = [usual, replace(usual, rows=mixed), Run(rows[:0], surveyed[:0], 0)]
        # Just short of the least length, just at it, at the greatest length, and beyond.
        runs += [self.of_length(usual, length) for length in (self.least - 1, self.least, MAX_ROWS, MAX_ROWS + 2)]
        if needed:
            spoilt = np.concatenate([self.some(self.invalid, 1), surveyed])[:needed]
            runs += [
                Run(mixed, spoilt, needed),
                Run(rows, surveyed[:needed], needed),
                Run(rows, surveyed, MAX_ROWS + 1),
            ]
        return runs

    def of_length(self, usual: Run, length: int) -> Run:
        """The fewest rows that, with a weight, count as so many."""
        shift = min(range(32), key=lambda bits: (length >> bits) + length % (1 << bits))
        weighted, rest = divmod(length, 1 << shift)
        rows = np.resize(usual.rows, (weighted + rest, usual.rows.shape[1]))
        return replace(usual, rows=rows, n_weighted=weighted, weight=1 << shift)
