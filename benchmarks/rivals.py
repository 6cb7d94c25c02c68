"""A compacted SVM beside a tree, a forest, boosted trees and an int8 network in the same flash, on Cortex-M0+.

    python benchmarks/rivals.py [CASE ...] [--plot FILE.svg] [--keep FOLDER]

Of each rival's recipes that fit the budget, the most accurate on a quarter of the training rows is trained again on
all of them. Accuracy is that of the C on the host over all test rows, and the emulated chip must give its classes.
"""

import argparse
import json
import sys
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import cases
import numpy as np
from chip import CC, on_host
from compaction import NARROW_BUDGETS, TUNED
from rival_models import FAMILIES, TARGET

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.codegen.backends.sources import render_sources
from plainsvm.codegen.build import build
from plainsvm.validation.harness.deployed import measure
from plainsvm.validation.plots.style import COLOURS, MARKERS, new_figure, render, styled
from plainsvm.validation.targets.measuring import measure_sources

BUDGETS = {name: {flash: most for flash, most in pairs if most} for name, pairs in NARROW_BUDGETS.items()}
"""For each budget of flash, the instructions that compaction may spend. The rivals may spend any number."""
SHORTCUT_BYTES = {"blood": 390}
ROWS = 200


@dataclass(frozen=True)
class Result:
    case: str
    budget: int
    code: str
    shape: str
    accuracy: float
    flash: int
    instructions: float


def sample_of(case):
    return np.linspace(0, len(case.test) - 1, ROWS).astype(int)


def result_of(case, budget, code, shape, cost, on_chip, answers):
    print(f"{case.name}, {budget:,} bytes: {code}", file=sys.stderr)
    if not np.array_equal(on_chip, answers[sample_of(case)]):
        raise SystemExit(f"{code} gives other classes on {TARGET} than on the host")
    accuracy = float(np.mean(answers == case.test.truth.codes))
    return Result(case.name, budget, code, shape, accuracy, cost.flash, cost.mean)


def first_words(cost):
    return cost.outputs[:, :4].copy().view("<i4").ravel()


def compacted(case, budget):
    """Where compaction refuses so few instructions, it may spend any number, as the rivals do."""
    settings = plainsvm.Settings(tune=True) if case.name in TUNED else case.settings
    full = plainsvm.train(case.train, settings.replace(runs={"alarm": False}))
    compact = partial(plainsvm.compact, full, case.train, flash=budget, arithmetic="fixed", target=TARGET, cc=CC)
    try:
        return compact(instructions=BUDGETS[case.name][budget])
    except plainsvm.InputError as refusal:
        print(refusal, file=sys.stderr)
        return compact()


def ours(case, budget, keep):
    path = keep and keep / f"{case.name}-{budget}.model.json"
    if path and path.exists():
        model = plainsvm.load(path)
    else:
        model = compacted(case, budget)
        if path:
            model.save(path)
    answers, shape = plainsvm.predict(model, case.test.x, "fixed").class_index, f"{model.n_vectors:,} centres"
    cost = measure(model, "fixed", TARGET, CC, case.test.x[sample_of(case)])
    yield result_of(case, budget, "plainsvm", shape, cost, first_words(cost), answers)
    if table_bytes := SHORTCUT_BYTES.get(case.name):  # its time differs much from row to row, so all are counted
        program = build(model, "fixed", shortcut=table_bytes)
        sources, rows = render_sources(program, "model"), program.encode(case.test.x)
        cost = measure_sources(sources, "model_classify", rows, 4, TARGET, CC)
        if not np.array_equal(cost.returned, answers):
            raise SystemExit("classify gives other classes than predict")
        shape += f", --shortcut {table_bytes}"
        yield result_of(case, budget, "plainsvm, shortcut", shape, cost, cost.returned[sample_of(case)], answers)


def best_rival(case, budget, family):
    """Of equally accurate ones, the smallest. One that outgrows the budget on all rows gives way to the next."""
    order = np.random.default_rng(0).permutation(len(case.train))
    held_out, rest = map(case.train.take, np.split(order, [len(order) // 4]))
    ranked = []
    for recipe in FAMILIES[family](case, budget):
        rival = recipe(rest)
        if (flash := rival.measure(rest.x[:1]).flash) <= budget:
            errors = np.count_nonzero(on_host(rival, rival.encode(held_out.x)) != held_out.truth.codes)
            ranked.append((errors, flash, recipe))
    for *_, recipe in sorted(ranked, key=lambda entry: entry[:2]):
        rival = recipe(case.train)
        if (cost := rival.measure(case.test.x[sample_of(case)])).flash <= budget:
            answers = on_host(rival, rival.encode(case.test.x))
            return [result_of(case, budget, family, rival.description, cost, first_words(cost), answers)]
    return []


def rivals(case, budget, keep):
    for family in FAMILIES:
        path = keep and keep / f"{case.name}-{budget}-{family}.json"
        if path and path.exists():
            found = [Result(**entry) for entry in json.loads(path.read_text(encoding="utf-8"))]
        else:
            found = best_rival(case, budget, family)
        if path:
            path.write_text(json.dumps(list(map(asdict, found))), encoding="utf-8")
        yield from found


@styled
def plot(results):
    names, codes = (list(dict.fromkeys(getattr(r, field) for r in results)) for field in ("case", "code"))
    figure = new_figure(2.4 * max(len(names), 3), 5.0)
    grid, marks = figure.subplots(2, len(names), sharey="col", squeeze=False), {}
    tools = list(dict.fromkeys(code.split(",")[0] for code in codes))
    for name, column in zip(names, grid.T, strict=True):
        column[0].set_title(name)
        for axes, field, label in zip(column, ("flash", "instructions"), ("flash, bytes", "instructions"), strict=True):
            for number, code in enumerate(codes):
                points = [(getattr(r, field), 100 * r.accuracy) for r in results if (r.case, r.code) == (name, code)]
                style = {"marker": MARKERS[number], "color": COLOURS[tools.index(code.split(",")[0])], "linewidth": 0.6}
                (marks[code],) = axes.plot(*np.reshape(points, (-1, 2)).T, **style)
            axes.set_xlabel(label)
            axes.grid(True, linewidth=0.3)
            axes.margins(y=0.1)
        column[0].set_xlim(0, 1.1 * column[0].dataLim.xmax)
        column[1].set_xscale("log")
        column[1].set_xlim(8, 3 * column[1].dataLim.xmax)
        column[1].xaxis.set_major_formatter(lambda value, _: f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}")
        column[1].minorticks_off()
    for axes in grid[:, 0]:
        axes.set_ylabel("test accuracy, %")
    figure.legend(marks.values(), marks.keys(), loc="outside lower center", ncols=len(marks))
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(BUDGETS), help=", ".join(BUDGETS))
    parser.add_argument("--plot", type=Path, help="draw accuracy against flash and instructions into this .svg or .png")
    parser.add_argument("--keep", type=Path, help="keep compacted models and rivals' results here, and use them again")
    arguments, results = parser.parse_args(), []
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    for case in map(cases.load, arguments.cases):
        for budget in BUDGETS[case.name]:
            results += [*ours(case, budget, arguments.keep), *rivals(case, budget, arguments.keep)]
    rows = (
        (r.case, f"{r.budget:,}", r.code, r.shape, f"{r.accuracy:.2%}", f"{r.flash:,}", f"{r.instructions:,.0f}")
        for r in results
    )
    print_table(("data", "budget", "code", "shape", "accuracy", "flash", "mean instructions"), rows, text_columns=4)
    if arguments.plot:
        arguments.plot.write_bytes(render(plot(results), arguments.plot.suffix[1:]))


if __name__ == "__main__":
    main()
