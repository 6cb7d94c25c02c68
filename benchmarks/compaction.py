"""Compaction on public data: what each budget costs in test accuracy, and how long it takes.

    python benchmarks/compaction.py [--narrow] [CASE ...]

Compaction sees only the training rows. Flash is that of arm-none-eabi-gcc -O2.
"""

import argparse
import os
import time

import cases
import numpy as np

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.execution import load
from plainsvm.validation.harness.deployed import measure

CC = "arm-none-eabi-gcc -O2"
TENTH = {"vectors": None}
FIXED = {"arithmetic": "fixed", "target": "cortex-m0plus", "cc": CC}
BUDGETS = {
    "blood": [{"max_loss": 0.1}],
    "satellite": [TENTH],
    "spam": [TENTH],
    "tcells": [TENTH],
    "shuttle": [{"max_loss": 0.1}],
    "letter": [{"flash": 63_000, "cc": CC}],
}
COLUMNS = (
    *("data", "budget", "arithmetic", "vectors", "of", "flash", "accuracy", "full model"),
    *("same class", "worst recall", "fixed as float", "seconds", "CPU seconds"),
)
NARROW_BUDGETS = {
    "blood": [(600, 450), (4000, None)],
    "satellite": [(1024, 2500), (4096, 14_800)],
    "spam": [(1024, 2500), (1024, 3200)],
    "shuttle": [(1024, 1700)],
    "letter": [(32_000, 128_000)],
}
"""Bytes, and the bound on the instructions. Far centres and features at 0 are skipped, so the mean is lower."""
TUNED = ("spam", "shuttle")
"""Their features are warped, so their cost and gamma are chosen again by cross-validation."""
NARROW_COLUMNS = (
    *("data", "budget", "each seed", "full model", "accuracy", "least certain", "tree, held out", "vectors"),
    *("M0+ flash", "mean", "worst", "M4F flash", "mean", "CPU seconds"),
)


def compare(case, full, budget):
    budget = {"vectors": full.n_vectors // 10} if budget is TENTH else budget
    started = time.perf_counter(), time.process_time()
    small = plainsvm.compact(full, case.train, **budget)
    seconds = time.perf_counter() - started[0], time.process_time() - started[1]
    arithmetic, truth = budget.get("arithmetic", "float32"), case.test.truth.codes
    before = plainsvm.predict(full, case.test.x).class_index
    answers = {name: plainsvm.predict(small, case.test.x, name).class_index for name in ("float32", "fixed")}
    after = answers[arithmetic]
    recall_changes = np.bincount(truth, (after == truth).astype(int) - (before == truth)) / np.bincount(truth)
    return (
        case.name,
        "{} {:,}".format(*next(iter(budget.items()))),
        arithmetic,
        f"{small.n_vectors:,}",
        f"{full.n_vectors:,}",
        f"{measure(small, arithmetic, budget.get('target', 'cortex-m4f'), CC).flash:,}",
        *(f"{share.mean():.2%}" for share in (after == truth, before == truth, after == before)),
        f"{100 * recall_changes.min():+.1f}",
        f"{np.mean(answers['fixed'] == answers['float32']):.3%}",
        *(f"{value:.1f}" for value in seconds),
    )


def certain_share(small, prediction):
    program = build(small, "fixed")
    module, scores = load(program), np.ldexp(prediction.scores, program.score_bits)
    result, n_certain = module["Result"](), 0
    for result.class_index, result.scores in zip(prediction.class_index.tolist(), scores.tolist(), strict=True):
        n_certain += module["_is_certain"](None, result)
    return n_certain / len(scores)


def on_small_chip(case, full, flash, instructions, n_seeds):
    """Means over the seeds, but the greatest flash and the worst instructions."""
    figures, x, truth = [], case.test.x[:: 1 + len(case.test) // 500], case.test.truth.codes
    for seed in range(n_seeds):
        started = sum(os.times()[:4])
        small = plainsvm.compact(full, case.train, flash=flash, instructions=instructions, seed=seed, **FIXED)
        seconds, prediction = sum(os.times()[:4]) - started, plainsvm.predict(small, case.test.x, "fixed")
        m0, m4 = (measure(small, "fixed", target, CC, x) for target in ("cortex-m0plus", "cortex-m4f"))
        accuracy, tree = np.mean(prediction.class_index == truth), small.provenance["compaction"]["tree"]["accuracy"]
        costs = (m0.flash, m0.mean, m0.worst, m4.flash, m4.mean)
        figures.append((accuracy, certain_share(small, prediction), tree, small.n_vectors, *costs, seconds))
    mean, most = np.mean(figures, axis=0), np.max(figures, axis=0)
    return (
        case.name,
        f"{flash:,} B" + (f", {instructions:,}" if instructions else ""),
        ", ".join(f"{row[0]:.2%}" for row in figures),
        f"{np.mean(plainsvm.predict(full, case.test.x).class_index == truth):.2%}",
        *(f"{share:.2%}" for share in (mean[0], min(row[1] for row in figures), mean[2])),
        *(f"{value:,.0f}" for value in (mean[3], most[4], mean[5], most[6], most[7], mean[8], mean[9])),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(BUDGETS))
    parser.add_argument("--narrow", action="store_true", help="flash and instructions on Cortex-M0+, in integers")
    parser.add_argument("--seeds", type=int, default=3, help="with --narrow")
    given, rows = parser.parse_args(), []
    for name in given.cases or (NARROW_BUDGETS if given.narrow else BUDGETS):
        case = cases.load(name)
        settings = plainsvm.Settings(tune=True) if given.narrow and name in TUNED else case.settings
        full = plainsvm.train(case.train, settings.replace(runs={"alarm": False}))
        if given.narrow:
            rows += [on_small_chip(case, full, *budget, given.seeds) for budget in NARROW_BUDGETS[name]]
        else:
            rows += [compare(case, full, budget) for budget in BUDGETS[name]]
    print_table(NARROW_COLUMNS if given.narrow else COLUMNS, rows, text_columns=3)


if __name__ == "__main__":
    main()
