"""The count and the alarm, on runs that training has not seen.

python benchmarks/runs.py count     blood runs 15 to 28 by a model of runs 1 to 14: accuracy, repeatability and size
python benchmarks/runs.py splits    other splits of the 28 runs, the T cells' laboratories and the activity's people
python benchmarks/runs.py alarm     faults of a channel and mixes of classes, between laboratories and on the blood
python benchmarks/runs.py develop   runs 1 to 14 alone, held out in turn, by which the alignment was chosen
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from cases import SETTINGS, data_path, read
from run_faults import faults, later_faults, mixes

from plainsvm import Settings, compact, count, predict, predict_runs, read_data, train
from plainsvm.cli.console import print_table
from plainsvm.codegen.build import build
from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Floats, Model
from plainsvm.prediction.runs import split_runs
from plainsvm.trainer.runs.settings import RunSettings
from plainsvm.validation.harness import deployed
from plainsvm.validation.harness.footprint import Compiled
from plainsvm.validation.harness.module import Module
from plainsvm.validation.targets.compilers import chip_compiler
from plainsvm.validation.targets.processes import workspace

ARM_GCC = "arm-none-eabi-gcc -O2"
GOOD, BAD = 0.85, 0.75
REPLICATES, FAULTY_ROWS, WINDOW = 100, 600, 128
COLUMNS = ["accuracy", "worst recall", "count error"]
Split = tuple[str, Settings, Dataset, Dataset]


def fit(data: Dataset, settings: Settings, align: bool, alarm: bool = False) -> Model:
    return train(data, settings.replace(runs=RunSettings(align=align, alarm=alarm)), advise=False)


def runs_of(data: Dataset) -> dict[str, Dataset]:
    return {str(run): data.take(rows) for run, rows in split_runs(data.runs, len(data)).items()}


def figures(data: Dataset, predicted: np.ndarray) -> list[str]:
    """The count error is the mean absolute error of a class's percentage, over classes and runs."""
    truth, classes = data.truth.codes, np.arange(len(data.truth.values))
    recalls = [np.mean(predicted[truth == k] == k) for k in classes]
    errors = [
        np.mean(predicted[rows] == k) - np.mean(truth[rows] == k)
        for rows in split_runs(data.runs, len(data)).values()
        for k in classes
    ]
    worst = f"{min(recalls):.1%} of {data.truth.values[int(np.argmin(recalls))]}"
    return [f"{np.mean(predicted == truth):.2%}", worst, f"{100 * np.abs(errors).mean():.3f}"]


def repeatability(model: Model, data: Dataset) -> None:
    """Each replicate is aligned afresh. Counting alone is the same replicates, with each row's class as it was."""
    rng, table = np.random.default_rng(0), []
    for name, run in runs_of(data).items():
        given = predict(model, run).class_index
        draws = rng.integers(len(run), size=(REPLICATES, len(run)))
        afresh = np.array([count(model, run.take(rows)).counts[0] for rows in draws])
        counting = np.array([np.bincount(given[rows], minlength=len(model.classes)) for rows in draws])
        ratios, eighth = afresh.std(axis=0) / counting.std(axis=0), run.take(np.arange(0, len(run), 8))
        alone, within = (np.mean(c == eighth.truth.codes) for c in (predict(model, eighth).class_index, given[::8]))
        worst = f"{ratios.max():.2f} for {model.classes[ratios.argmax()]}"
        whole = f"{np.mean(given == run.truth.codes):.2%}"
        table.append([name, count(model, run).runs[0].verdict.name.lower(), whole, worst, f"{alone - within:+.1%}"])
    print_table(["run", "verdict", "accuracy", "scatter over that of counting", "every eighth row alone"], table, 2)


def table_growth() -> None:
    """On simulated runs of 16 classes, which get the most anchors."""
    rng, sizes = np.random.default_rng(0), []
    for width in (10, 128):
        codes, runs = rng.integers(16, size=2000), np.arange(2000) // 500
        x = rng.normal(size=(16, width))[codes] * 3 / np.sqrt(width) + rng.normal(size=(2000, width))
        names = tuple(f"x{j}" for j in range(width))
        data = Dataset(names, x, Categories.of("class", pl.Series(codes)), Categories.of("run", pl.Series(runs)))
        model = fit(data, Settings(kernel="linear", cost=0.01), align=True)
        with_it, without = (sum(t.values.nbytes for t in build(m).tables) for m in (model, model.classifier))
        sizes.append(with_it - without)
    print(f"\nTables: {sizes[0]:,} B for 10 features, and {(sizes[1] - sizes[0]) / 118:.0f} B for each more")


def whole_flash(model: Model, arithmetic: str, target: str) -> int:
    """From run_begin to run_finish."""
    module = Module.generated(build(model, arithmetic), "model")
    with workspace(module.c_files) as folder:
        return Compiled.build(module, chip_compiler(target, ARM_GCC), folder).flash("run_finish")


def counting() -> None:
    cells, test = read("blood/cells1.csv"), read("blood/cells2.csv")
    plain, aligning = (fit(cells, SETTINGS["blood"], align, alarm=True) for align in (False, True))
    small = compact(aligning, cells, max_loss=0.1)
    models = {"without alignment": plain, "with alignment": aligning, f"compacted to {small.n_vectors}": small}
    print_table(["", *COLUMNS], ([name, *figures(test, predict(m, test).class_index)] for name, m in models.items()))
    for arithmetic, target in (("float32", "cortex-m4f"), ("fixed", "cortex-m0plus")):
        cost = deployed.measure(small, arithmetic, target, ARM_GCC, test.x[:500])
        whole = whole_flash(small, arithmetic, target)
        print(f"compacted, {arithmetic} on {target}: {whole:,} B with the verdict, {cost.mean:,.0f} instructions a row")
    print()
    repeatability(aligning, test)
    table_growth()


def blood() -> Dataset:
    table = pl.concat(pl.read_csv(data_path(f"blood/cells{part}.csv")) for part in (1, 2))
    labels, runs = (Categories.of(name, table[name]) for name in ("class", "run"))
    return Dataset(("x1", "x2"), table.select("x1", "x2").to_numpy().astype(np.float64), labels, runs)


def laboratories() -> Iterator[Split]:
    markers = ["CCR7", "CD4", "CD45RA", "CD3", "HLADR", "CD38", "CD8"]
    cells = read_data(data_path("blood/tcells_sites.csv.xz"), label="class", run="run", features=markers)
    assert cells.runs
    yale = np.array([str(run).startswith("Yale") for run in cells.runs.values])[cells.runs.codes]
    yield "T cells: Yale by four other laboratories", SETTINGS["tcells"], cells.take(~yale), cells.take(yale)
    yield "T cells: four other laboratories by Yale", SETTINGS["tcells"], cells.take(yale), cells.take(~yale)


def windows(name: str) -> Dataset:
    """For each window of the activity data: each axis's mean, two logarithms of its movement, and the correlations."""
    samples = read_data(data_path(f"sensors/activity_{name}.csv.xz"), label="class", run="run", ignore=["recording"])
    assert samples.runs
    key = samples.runs.codes * len(samples.truth.values) + samples.truth.codes
    starts = np.arange(0, len(samples) - WINDOW, WINDOW // 2)
    starts = starts[np.ptp(key[starts[:, None] + np.arange(WINDOW)], axis=1) == 0]
    w = samples.x[starts[:, None] + np.arange(WINDOW)]
    z = (w - w.mean(axis=1, keepdims=True)) / (w.std(axis=1, keepdims=True) + 1)
    movement = np.log(1 + np.hstack([w.std(axis=1), np.abs(np.diff(w, axis=1)).mean(axis=1)]))
    x = np.hstack([w.mean(axis=1), movement, (z * np.roll(z, 1, axis=2)).mean(axis=1)])
    return replace(samples.take(starts), feature_names=tuple(f"f{j}" for j in range(x.shape[1])), x=x)


def splits() -> None:
    cells, table = blood(), []
    assert cells.runs
    number = cells.runs.codes + 1
    halves = {"1 to 14 by 15 to 28": number > 14, "even by odd": number % 2 == 1, "odd by even": number % 2 == 0}
    cases = [
        (f"blood: {name}", SETTINGS["blood"], cells.take(rows), cells.take(~rows)) for name, rows in halves.items()
    ]
    people = ("activity: 9 people by 21", Settings(cost=10, gamma=0.05), windows("train"), windows("test"))
    for name, settings, training, test in (*cases, *laboratories(), people):
        predictions = (predict(fit(training, settings, align), test).class_index for align in (False, True))
        table.append([name, *(cell for predicted in predictions for cell in figures(test, predicted))])
    print_table(["", *COLUMNS, *(f"aligned: {title}" for title in COLUMNS)], table)


def try_alarm(model: Model, training: Dataset, test: Dataset) -> dict[str, list[bool]]:
    """For each kind of run, whether each was flagged."""
    rng, flagged = np.random.default_rng(0), defaultdict(list)
    n_classes = len(model.classes)
    shares = np.array([np.bincount(r.truth.codes, minlength=n_classes) / len(r) for r in runs_of(training).values()])

    def outcome(run: Dataset, x: Floats) -> tuple[float, bool]:
        prediction, (result,) = predict_runs(model, replace(run, x=x))
        return float(np.mean(prediction.class_index == run.truth.codes)), not result.reliable

    for run in runs_of(test).values():
        accuracy, rang = outcome(run, run.x)
        flagged[f"real runs {'from' if accuracy >= GOOD else 'below'} {GOOD:.0%}"].append(rang)
        for groups, rows in mixes(run.truth.codes, shares, rng) if accuracy >= GOOD else ():
            rang = outcome(run.take(rows), run.x[rows])[1]
            for group in groups:
                flagged[f"mix: {group}"].append(rang)
        short = run.take(rng.permutation(len(run))[:FAULTY_ROWS])
        for name, x in (*faults(short.x, rng), *later_faults(short.x, rng)):
            accuracy, rang = outcome(short, x)
            kind = "any later fault" if name.endswith("**") else "any earlier fault"
            if accuracy < BAD:
                flagged[f"fault: {name}"].append(rang)
            for limit in (BAD, GOOD):
                if accuracy < limit:
                    flagged[f"{kind}, below {limit:.0%}"].append(rang)
    return flagged


def alarm() -> None:
    founding = ("blood: 15 to 28 by 1 to 14", SETTINGS["blood"], read("blood/cells1.csv"), read("blood/cells2.csv"))
    for name, settings, training, test in (*laboratories(), founding):
        found = [try_alarm(fit(training, settings, align, alarm=True), training, test) for align in (False, True)]
        kinds = sorted({*found[0], *found[1]})
        print(f"\n{name}. A fault counts where the accuracy is below {BAD:.0%}; * and ** were never simulated.")
        rows = ([kind, *(f"{sum(flagged[kind])} of {len(flagged[kind])}" for flagged in found)] for kind in kinds)
        print_table(["flagged", "without alignment", "with alignment"], rows)


def develop() -> None:
    cells, predicted = read("blood/cells1.csv"), {}
    assert cells.runs
    for align in (False, True):
        predicted[align] = np.empty(len(cells), dtype=np.int64)
        for held_out in cells.runs.codes % 5 == np.arange(5)[:, None]:
            model = fit(cells.take(~held_out), SETTINGS["blood"], align)
            predicted[align][held_out] = predict(model, cells.take(held_out)).class_index
    print_table(["aligned", *COLUMNS], ([align, *figures(cells, given)] for align, given in predicted.items()))


if __name__ == "__main__":
    parts = {"count": counting, "splits": splits, "alarm": alarm, "develop": develop}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
