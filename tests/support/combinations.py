"""Seeded combinations of the product's features, and the small simulated data for each."""

from itertools import combinations

import numpy as np

DATA = {
    "classes": (2, 3, 4),
    "features": (1, 2, 3),
    "values": ("real", "whole", "heavy tails", "tiny", "far from 0"),
    "constant": (False, True),
    "rare": (False, True),
    "runs": (False, True),
}
CODE = {
    "source": ("trained", "trained", "trained", "windows", "windows", "imported"),
    "one_class": (False, False, False, True),
    "inputs": (None, "range", "step"),
    "compact": (None, None, "vectors", "max_loss", "flash", "instructions"),
    "arithmetic": ("float32", "fixed", "float64"),
    "code": (None, "shortcut", "without runs"),
    "target": ("host", "host", "host", "cortex-m0plus", "cortex-m4f", "rv32imac", "avr"),
    "depth": (*["quick"] * 9, "whole", "proof", "pack"),
}
TRAINING = {
    "scale": ("auto", "standard", "minmax"),
    "transform": (None, "asinh", "log", "clip"),
    "weights": (False, True),
}
CLASSIFIER = {
    "kernel": ("rbf", "linear", "poly"),
    "fit": (None, "specialist", "tuned", "logistic", "balanced"),
    "decision": (None, "probabilities", "loss", "doubt"),
    "novelty": (False, True),
    "alarm": (False, True),
}
IMPORT = {
    "kernel": ("rbf", "linear", "poly", "sigmoid"),
    "wrapping": ("pipeline", "pca", "calibrated", "scaler file"),
}
N_RUNS, N_TEST_RUNS = 5, 2


def draw(rng):
    """Only the choices that mean something together are kept."""

    def pick(factors):
        return {name: levels[rng.integers(len(levels))] for name, levels in factors.items()}

    case = pick(DATA | CODE)
    if case["source"] == "imported":
        case |= pick(IMPORT)
    else:
        case |= pick(TRAINING | ({} if case["one_class"] else CLASSIFIER))
    if case["source"] == "windows":
        case |= pick({"hop": (4, 6, 8, 11)})
    if case["source"] == "trained" and case["features"] > 1:
        case |= pick({"compensate": (False, True)})
    if case["source"] == "trained" and not case["one_class"]:
        case |= pick({"align": (False, True)})
    if case["one_class"]:
        del case["classes"], case["rare"]
    return case


def is_sensible(case):
    """The others are refused at once, so they would test little."""
    on_chip = case["compact"] in ("flash", "instructions")
    return not (
        (case["target"] == "avr" and case["arithmetic"] == "float64")
        or (on_chip and case["target"] == "host")
        or (case["code"] == "shortcut" and (case["source"] == "windows" or case["features"] + case["constant"] > 3))
        or (case["code"] and case.get("align"))
        or (case.get("alarm") and not case["runs"])
        or (case.get("fit") == "specialist" and case["classes"] == 2)
        or (case["one_class"] and case.get("wrapping") == "calibrated")
        or (case["one_class"] and case.get("kernel", "rbf") != "rbf")
    )


def covering(count, candidates=30):
    """Each case is the one of a few random ones that has most pairs of choices that no earlier case had."""
    rng, seen, cases = np.random.default_rng(0), set(), []

    def pairs(case):
        return set(combinations(sorted(case.items()), 2))

    while len(cases) < count:
        first = draw(rng)
        # The choices that cost time keep their shares.
        kept = {name: first[name] for name in ("source", "one_class", "compact", "target", "depth")}
        drawn = (case for case in (draw(rng) for _ in range(20 * candidates)) if same_kind(case, first))
        if sensible := [case | kept for case in drawn if is_sensible(case | kept)][:candidates]:
            cases.append(max(sensible, key=lambda case: len(pairs(case) - seen)))
            seen |= pairs(cases[-1])
    return cases


def same_kind(case, other):
    return (case["source"], case["one_class"]) == (other["source"], other["one_class"])


def simulated(case, seed, runs):
    """The features, the labels and the run of each row. Classes come in stretches, so that they hold windows."""
    n_classes, n_features = case.get("classes", 1), case["features"]
    stretch = 96 if case["source"] == "windows" and case["runs"] else 48 if case["source"] == "windows" else 24
    lengths = np.full(n_classes, stretch * (3 if case["one_class"] else 1))
    lengths[-1] //= 6 if case.get("rare") else 1
    centres = np.array([np.random.default_rng([seed, j]).permutation(n_classes) for j in range(n_features)]).T
    rng = np.random.default_rng([seed, *runs])
    codes = np.tile(np.repeat(np.arange(n_classes), lengths), len(runs))
    run = np.repeat(runs, lengths.sum())
    z = (4 * centres[codes] + rng.normal(size=(len(codes), n_features)) + 8) * rng.normal(1, 0.01, max(runs) + 1)[
        run, None
    ]
    x = {
        "real": z,
        "whole": np.rint(40 * z),
        "heavy tails": np.exp(z / 2),
        "tiny": z * 1e-6,
        "far from 0": z + 10_000,
    }[case["values"]]
    if case["constant"]:
        x = np.column_stack([x, np.full(len(x), 5.0)])
    return x, np.array(list("ABCD"))[codes] if n_classes > 1 else np.full(len(x), "normal"), run


def write_csv(path, x, labels, run, case):
    columns = {f"x{j + 1}": column for j, column in enumerate(x.T)} | {"class": labels}
    if case["runs"]:
        columns["run"] = run
    if case.get("weights"):
        columns["weight"] = np.random.default_rng(0).choice([0, 0.5, 1, 1, 3], len(x))
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in (columns, *rows)) + "\n")
