"""What a firmware engineer might choose instead of an SVM: a tree, a forest, boosted trees or a small int8 network.

Each family lists recipes for a flash budget. A recipe trains on rows and gives C that defines
`int predict(const T *row, int *class_index)`. None checks its inputs, and each gets them in the form that suits it,
at no cost: the trees as whole numbers, and the network standardised.
"""

import warnings
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import emlearn
import lightgbm
import numpy as np
from chip import CC
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import plainsvm
from plainsvm.validation.targets.measuring import measure_sources

np.seterr(all="warn", under="ignore")  # importing emlearn makes them all errors

TARGET = "cortex-m0plus"
INT16_MAX = 32_767
BRANCH_BYTES = 8
"""About the least that a split takes as Thumb code."""
SPARE_BYTES = 16
"""The code for a larger table may need other constants."""
FIRST_LEAF = 32
"""In a packed tree, a child below this is a split, and any other is a leaf's value."""
LEAF_ZERO, LEAF_REACH = 144, 111
Z_UNIT, UNROLLED = 256, 4
STEPS, BATCH, WEIGHTS_FOR_STEPS = 8_000, 128, 4_000
"""A larger network trains for so many steps for each so many weights of its hidden layers."""
JITTERED_COPIES, JITTER = 8, 0.2


@dataclass(frozen=True)
class Rival:
    """It has the `sources` and `flags` of a peer's Build."""

    description: str
    source: str
    encode: Callable[[np.ndarray], np.ndarray]
    flags = ()

    @property
    def sources(self):
        return {"predict.c": "#include <stdint.h>\n" + self.source}

    def measure(self, x):
        return measure_sources(self.sources, "predict", self.encode(x), 4, TARGET, CC, ("-lc",))


def _array(name, values):
    values = np.asarray(values, dtype=np.int64)
    kinds = map(np.iinfo, (np.uint8, np.int8, np.int16, np.int32))
    kind = next(kind for kind in kinds if kind.min <= values.min() and values.max() <= kind.max)
    return f"static const {kind.dtype}_t {name}[] = {{{', '.join(map(str, values.ravel()))}}};\n"


def _highest(values, n):
    return f"int best = 0; for (int k = 1; k < {n}; k++) if ({values}[k] > {values}[best]) best = k;"


def _whole_numbers(x):
    """The encoding for trees. Whole numbers stay, and all fit 16 bits where they can."""
    low, high = x.min(axis=0), x.max(axis=0)
    steps = np.where((x == np.rint(x)).all(axis=0), 1, np.maximum(high - low, 1e-30) / INT16_MAX)
    origins = np.where((steps != 1) | (high > INT16_MAX), np.rint((low + high) / 2 / steps), 0)
    return lambda rows: np.ascontiguousarray(np.rint(rows / steps) - origins, dtype=np.int32)


# ---- emlearn ----


def trees(case, budget):
    for leaves, criterion in product(_leaf_counts(budget), ("gini", "entropy")):
        estimator = DecisionTreeClassifier(criterion=criterion, max_leaf_nodes=leaves, random_state=0)
        yield partial(_by_emlearn, estimator, f"up to {leaves} leaves")


def forests(case, budget):
    for n_trees, share in product((3, 5, 9), ("sqrt", 0.6)):
        for leaves in _leaf_counts(budget // n_trees)[1:]:
            estimator = RandomForestClassifier(
                n_trees, criterion="entropy", max_leaf_nodes=leaves, max_features=share, random_state=0
            )
            yield partial(_by_emlearn, estimator, f"{n_trees} trees of up to {leaves} leaves")


def _leaf_counts(budget):
    return sorted({max(int(budget / BRANCH_BYTES * 0.8**k), 2) for k in range(10)}, reverse=True)


def _by_emlearn(estimator, description, data):
    """As branches, which need no float. A single tree is called without the vote around it."""
    encode = _whole_numbers(data.x)
    estimator.fit(encode(data.x), data.truth.codes)
    members = getattr(estimator, "estimators_", [estimator])
    for member in members:  # emlearn tests x < int(threshold) where scikit-learn tests x <= threshold
        member.tree_.threshold[:] = np.floor(member.tree_.threshold) + 1
    source = emlearn.convert(estimator, method="inline", dtype="int32_t").save(name="model", include_proba=False)
    function = "model_predict" if len(members) > 1 else "model_tree_0"
    entry = f"int predict(const int32_t *row, int *class_index) {{ *class_index = {function}(row, 0); return 0; }}\n"
    return Rival(description, f"{source}\n{entry}", encode)


# ---- LightGBM in a packed table ----


def boosted_trees(case, budget):
    counts, n_classes = _whole_numbers(case.train.x)(case.train.x), case.train.truth.codes.max() + 1
    split_bytes = 4 if counts.min() >= 0 and counts.max() < 256 else 5
    n_scores = n_classes if n_classes > 2 else 1
    for leaves in (2, 3, 4, 6, 8, 16, 32):
        round_bytes = split_bytes * (leaves - 1) * n_scores
        code_bytes = _boosted(3, leaves, 0.4, case.train).measure(case.train.x[:1]).flash - 3 * round_bytes
        rounds = (budget - code_bytes - SPARE_BYTES) // round_bytes
        for rate in (0.2, 0.4, 0.8) if rounds > 0 else ():
            yield partial(_boosted, rounds, leaves, rate)


def _boosted(rounds, leaves, rate, data):
    """A split is a byte for its feature, one for each child, and its threshold. A leaf lies in its parent's byte."""
    encode, n_classes = _whole_numbers(data.x), int(data.truth.codes.max()) + 1
    n_scores = n_classes if n_classes > 2 else 1
    options = {"objective": "multiclass" if n_scores > 1 else "binary", "num_class": n_scores, "num_leaves": leaves}
    options |= {"learning_rate": rate, "lambda_l2": 1, "max_delta_step": 4, "min_data_in_leaf": 3}
    options |= {"boost_from_average": False, "max_bin": 1023, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(options, lightgbm.Dataset(encode(data.x).astype(float), data.truth.codes), rounds)
    roots = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    unit = np.abs(booster.trees_to_dataframe().query("left_child.isna()")["value"]).max() / LEAF_REACH
    table = np.zeros((len(roots), leaves - 1, 4), dtype=np.int64)

    def pack(node, splits):
        if "leaf_value" in node:
            return LEAF_ZERO + round(node["leaf_value"] / unit)
        children = pack(node["left_child"], splits), pack(node["right_child"], splits)
        splits[node["split_index"]] = node["split_feature"], np.floor(node["threshold"]), *children
        return node["split_index"]

    for root, splits in zip(roots, table, strict=True):
        if top := pack(root, splits):  # the tree is a single leaf
            splits[0, 2:] = top
    choice = _highest("scores", n_scores) if n_scores > 1 else f"int best = scores[0] > {LEAF_ZERO * len(roots)};"
    tables = _array("features", table[..., 0]) + _array("limits", table[..., 1]) + _array("children", table[..., 2:])
    source = f"""{tables}
int predict(const int32_t *row, int *class_index) {{
    int scores[{n_scores}];
    for (int k = 0; k < {n_scores}; k++) {{
        int sum = 0;
        for (int root = k * {leaves - 1}; root < {table[..., 0].size}; root += {n_scores * (leaves - 1)}) {{
            int node = 0;
            do {{
                node += root;
                node = children[2 * node + (row[features[node]] > limits[node])];
            }} while (node < {FIRST_LEAF});
            sum += node;
        }}
        scores[k] = sum;
    }}
    {choice}
    *class_index = best;
    return 0;
}}
"""
    return Rival(f"{len(roots)} trees of {leaves} leaves", source, encode)


# ---- A network with 8-bit weights and 16-bit activations ----


def networks(case, budget):
    """One or two hidden layers, as wide as fit. It learns from the labels, or also from the SVM as compaction does."""
    n_classes, rng = int(case.train.truth.codes.max()) + 1, np.random.default_rng(0)
    rows = rng.integers(-Z_UNIT, Z_UNIT, (9, case.train.x.shape[1]), dtype=np.int32)

    def sizes(width, depth):
        return (rows.shape[1], width, *[max(2 * width // 3, 2)] * (depth - 1), n_classes if n_classes > 2 else 1)

    def flash(layers):
        """Of a network that has learned nothing."""
        weights, biases = zip(
            *((rng.normal(size=(a, b)), rng.normal(size=b)) for a, b in pairwise(layers)), strict=True
        )
        return Rival("", _quantised(weights, biases, rows), np.asarray).measure(rows[:1]).flash

    for depth in (1, 2):
        widths = [w for w in range(2, 1000) if sum((a + 2) * b for a, b in pairwise(sizes(w, depth))) <= budget]
        n_fitting = bisect_right(
            widths, budget - SPARE_BYTES, key=lambda width, depth=depth: flash(sizes(width, depth))
        )
        for width, teacher in product(widths[:n_fitting][-1:], (None, case.settings)):
            yield partial(_network, sizes(width, depth)[1:-1], teacher)


def _network(hidden, teacher, data):
    mean, deviation = data.x.mean(axis=0), np.where(np.ptp(data.x, axis=0), data.x.std(axis=0), 1)

    def encode(rows):
        scaled = np.rint((rows - mean) / deviation * Z_UNIT)
        return np.ascontiguousarray(np.clip(scaled, -INT16_MAX, INT16_MAX), dtype=np.int32)

    x, labels = _with_taught_rows(data, teacher) if teacher else (data.x, data.truth.codes)
    network = MLPClassifier(hidden, alpha=1e-4 if teacher else 1e-2, batch_size=BATCH, warm_start=True, random_state=0)
    steps = STEPS * max(sum(a * b for a, b in pairwise((x.shape[1], *hidden))) // WEIGHTS_FOR_STEPS, 1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, share in ((1e-2, 0.5), (3e-3, 0.3), (5e-4, 0.2)):
            epochs = int(np.ceil(share * steps * BATCH / len(x)))
            network.set_params(learning_rate_init=rate, max_iter=epochs, n_iter_no_change=steps)
            network.fit(encode(x).astype(np.float32) / Z_UNIT, labels)
    description = "-".join(map(str, (x.shape[1], *hidden, network.n_outputs_))) + ", taught by the SVM" * bool(teacher)
    return Rival(description, _quantised(network.coefs_, network.intercepts_, encode(data.x)), encode)


def _with_taught_rows(data, settings):
    """Further rows near the training rows, with the classes that an SVM of those rows gives them."""
    model, rng = plainsvm.train(data, settings.replace(runs={"alarm": False})), np.random.default_rng(0)
    near = np.tile(model.transform.scaled(data.x), (JITTERED_COPIES, 1))
    rows = np.clip(model.transform.inputs_at(near + rng.normal(0, JITTER, near.shape)), *model.usual_ranges)
    taught = plainsvm.predict(model, rows).class_index
    return np.concatenate([data.x, rows]), np.concatenate([data.truth.codes, taught])


def _quantised(all_weights, all_biases, values):
    """Each hidden unit's weights fill a byte, and the next layer makes up for its scale. `values` are the inputs.

    The weights are stored 128 higher, and the activations in words, since Thumb loads those in one instruction.
    """
    tables, calls, source, units = "", "", "row", np.full(values.shape[1], 1 / Z_UNIT)
    for n, (weights, biases) in enumerate(zip(all_weights, all_biases, strict=True)):
        is_last, weights = n == len(all_weights) - 1, weights * units[:, None]
        largest = np.abs(weights).max(axis=None if is_last else 0)
        units = np.maximum(largest, np.abs(weights).max() / 16) / 127 * np.ones(len(biases))
        bias_shift = _bits_beyond_16(biases / units)
        weights, biases = (np.rint(part / units).astype(np.int64) for part in (weights, biases / 2**bias_shift))
        sums = values @ weights + (biases << bias_shift)
        shift, least = _bits_beyond_16(sums if is_last else sums.clip(0)), -INT16_MAX * is_last
        values, units = np.clip(sums >> shift, least, INT16_MAX), units * 2**shift
        tables += f"static const uint8_t weights{n}[] = {{{', '.join(map(str, weights.T.ravel() + 128))}}};\n"
        tables += f"static const int16_t biases{n}[] = {{{', '.join(map(str, biases))}}};\n"
        turns, rest = divmod(len(weights), UNROLLED)
        calls += f"""
    int32_t out{n}[{len(biases)}], total{n} = 0;
    for (int j = 0; j < {len(weights)}; j++) total{n} += {source}[j];
    w = weights{n};
    for (int i = 0; i < {len(biases)}; i++, w += {rest}) {{
        int32_t sum = biases{n}[i] * {1 << bias_shift} - 128 * total{n};
        for (x = {source}; x != {source} + {turns * UNROLLED}; x += {UNROLLED}, w += {UNROLLED}) {{
            {_products(UNROLLED)}
        }}
        {_products(rest)}
        sum >>= {shift};
        out{n}[i] = sum < {least} ? {least} : sum > {INT16_MAX} ? {INT16_MAX} : sum;
    }}"""
        source = f"out{n}"
    choice = _highest(source, len(biases)) if len(biases) > 1 else f"int best = {source}[0] > 0;"
    return f"""{tables}
int predict(const int32_t *row, int *class_index) {{
    const uint8_t *w;
    const int32_t *x;{calls}
    {choice}
    *class_index = best;
    return 0;
}}
"""


def _products(count):
    return " ".join(f"sum += w[{j}] * x[{j}];" for j in range(count))


def _bits_beyond_16(values):
    return max(int(np.ceil(np.abs(values).max())).bit_length() - 15, 0)


FAMILIES = {"one tree": trees, "forest": forests, "boosted trees": boosted_trees, "int8 network": networks}
