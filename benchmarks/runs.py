"""The alarm and the alignment on real runs and on simulated changes to them.

python benchmarks/runs.py             trains on cells1.csv and tests on cells2.csv; then tcells.csv between laboratories
python benchmarks/runs.py --develop   uses cells1.csv alone, with its runs held out in turn
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from cases import SETTINGS, read

from plainsvm.api.compact import compact
from plainsvm.cli.console import print_table
from plainsvm.codegen.backends.sources import render_sources
from plainsvm.codegen.build import build
from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Model
from plainsvm.prediction.runs import RunResult, predict_runs, split_runs
from plainsvm.trainer.runs.settings import RunSettings
from plainsvm.trainer.train import train
from plainsvm.validation.targets.measuring import measure_sources

GOOD, BAD = 0.95, 0.85
FAULTS_PER_RUN = 20
ARM_GCC = "arm-none-eabi-gcc -O2"
ADDER = """#include "m.h"
typedef struct { m_result_t result; m_run_t run; } state_t;
int add(const m_input_t *x, state_t *state) { return m_run_add(&state->run, x, &state->result); }
"""


@dataclass(frozen=True)
class Trained:
    """Two models, and the runs that neither has seen."""

    plain: Model
    aligning: Model
    runs: dict[str, Dataset]


def fit(case: str, training: Dataset, test: Dataset) -> Trained:
    models = []
    for align in (False, True):
        start = time.process_time()
        models.append(train(training, SETTINGS[case].replace(runs=RunSettings(align=align)), advise=False))
        print(f"trained {'with' if align else 'without'} alignment in {time.process_time() - start:.1f} s of CPU")
    return Trained(*models, {str(run): test.take(rows) for run, rows in split_runs(test.runs, len(test)).items()})


def score(model: Model, run: Dataset, x: Floats | None = None) -> tuple[float, RunResult]:
    assert model.classes == run.truth.values
    prediction, (result,) = predict_runs(model, run.x if x is None else x)
    return float((prediction.class_index == run.truth.codes).mean()), result


def compare_runs(trained: list[Trained]) -> None:
    table, totals = [], np.zeros(3)
    for models in trained:
        for name, run in models.runs.items():
            (before, plain), (after, aligned) = score(models.plain, run), score(models.aligning, run)
            totals += len(run) * np.array([1, before, after])
            verdicts = [r.verdict.name.lower() + ("" if r.risk is None else f" {r.risk:.2f}") for r in (plain, aligned)]
            change = f"{100 * (after - before):+.2f}" + (" worse" if after < before else "")
            table.append([name, len(run), f"{before:.2%}", verdicts[0], f"{after:.2%}", verdicts[1], change])
    table.sort(key=lambda row: (len(str(row[0])), row[0]))
    table.append(["all", int(totals[0]), f"{totals[1] / totals[0]:.2%}", "", f"{totals[2] / totals[0]:.2%}", "", ""])
    print_table(["run", "rows", "accuracy", "verdict, risk", "aligned", "verdict, risk", "change"], table)


def faults(x: Floats, rng: np.random.Generator) -> Iterator[tuple[str, Floats]]:
    """Drawn otherwise than the faults that calibrate the alarm: uniformly, and with the gain about zero."""
    n_features, deviations = x.shape[1], x.std(axis=0)
    for _ in range(FAULTS_PER_RUN):
        yield "gain of 0.75 to 1.25", x * rng.uniform(0.75, 1.25, n_features)
        yield "offset of up to 0.8 deviations", x + rng.uniform(-0.8, 0.8, n_features) * deviations
        yield "noise of up to 0.7 deviations", x + rng.normal(size=x.shape) * rng.uniform(0, 0.7) * deviations


def mixes(run: Dataset, rng: np.random.Generator) -> Iterator[tuple[str, Dataset]]:
    for code in np.unique(run.truth.codes):
        members, others = np.flatnonzero(run.truth.codes == code), np.flatnonzero(run.truth.codes != code)
        for name, factor in (("one class tripled", 3), ("a third of one class", 1 / 3), ("one class absent", 0)):
            yield name, run.take(np.concatenate([others, rng.choice(members, round(factor * len(members)))]))
        yield "200 rows", run.take(rng.permutation(len(run))[:200])


def simulate(pairs: list[tuple[Model, Dataset]]) -> None:
    rng = np.random.default_rng(0)
    outcomes = defaultdict(list)
    for model, run in pairs:
        if score(model, run)[0] >= GOOD:
            for name, x in faults(run.x, rng):
                outcomes[name].append(score(model, run, np.rint(x)))
            for name, remixed in mixes(run, rng):
                outcomes[name].append(score(model, remixed))

    def share(flags: np.ndarray) -> str:
        return f"{flags.sum()} of {len(flags)}" + (f", {flags.mean():.1%}" if len(flags) else "")

    table = []
    for name, results in outcomes.items():
        accuracy, flagged = np.array([a for a, _ in results]), np.array([not r.reliable for _, r in results])
        shares = share(flagged), share(flagged[accuracy < BAD]), share(flagged[accuracy >= GOOD])
        table.append([name, f"{accuracy.mean():.1%}", *shares])
    print_table(["good runs with", "mean accuracy", "flagged", f"of those below {BAD:.0%}", f"from {GOOD:.0%}"], table)


def report(trained: list[Trained]) -> None:
    compare_runs(trained)
    print("\nSimulated changes, without alignment")
    simulate([(models.plain, run) for models in trained for run in models.runs.values()])
    print("\nSimulated changes, with alignment")
    simulate([(models.aligning, run) for models in trained for run in models.runs.values()])


def accumulating(model: Model, x: Floats) -> None:
    """Instructions of `run_add` against those of `predict`, for a compacted model with an alarm."""
    table = []
    for arithmetic, target in (("float32", "cortex-m4f"), ("fixed", "cortex-m0plus")):
        program = build(model, arithmetic)
        sources = {name: text for name, text in render_sources(program, "m").items() if name != "m.py"}
        alone, counted = (
            measure_sources(sources | {"add.c": ADDER}, entry, program.encode(x), 1024, target, ARM_GCC).mean
            for entry in ("m_predict", "add")
        )
        table.append([f"{arithmetic}, {target}", f"{alone:.0f}", f"{counted:.0f}", f"{counted / alone - 1:.1%}"])
    print_table([f"{model.n_vectors} centres", "predict", "run_add", "added"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--develop", action="store_true")
    develop, cells = parser.parse_args().develop, read("blood/cells1.csv")
    assert cells.runs
    if develop:
        folds = cells.runs.codes % 4
        report([fit("blood", cells.take(folds != fold), cells.take(folds == fold)) for fold in range(4)])
        return
    trained = fit("blood", cells, read("blood/cells2.csv"))
    report([trained])
    print("\nThe cost of accumulating")
    accumulating(compact(trained.plain, cells, max_loss=0.1), cells.x[::100])
    print("\nT cells: each laboratory, by a model of the other")
    tcells = read("blood/tcells.csv")
    assert tcells.runs
    first = tcells.runs.codes == 0
    compare_runs([fit("tcells", tcells.take(rows), tcells.take(~rows)) for rows in (first, ~first)])


if __name__ == "__main__":
    main()
