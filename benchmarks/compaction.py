"""Compaction on public data: what each budget costs in test accuracy, and how long it takes.

    python benchmarks/compaction.py [CASE ...]

Compaction sees only the training rows. Flash is that of arm-none-eabi-gcc -O2.
"""

import argparse
import time

import cases
import numpy as np

import plainsvm
from plainsvm.cli.console import print_table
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
    "letter": [{"flash": 63_000, "cc": CC}, {"flash": 32_000, **FIXED}],
}
COLUMNS = (
    *("data", "budget", "arithmetic", "vectors", "of", "flash", "accuracy", "full model"),
    *("same class", "worst recall", "fixed as float", "seconds", "CPU seconds"),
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(BUDGETS), help=", ".join(BUDGETS))
    rows = []
    for name in parser.parse_args().cases:
        case = cases.load(name)
        full = plainsvm.train(case.train, case.settings.replace(runs={"alarm": False}))
        rows += [compare(case, full, budget) for budget in BUDGETS[name]]
    print_table(COLUMNS, rows, text_columns=3)


if __name__ == "__main__":
    main()
