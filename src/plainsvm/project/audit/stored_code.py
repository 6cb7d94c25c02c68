"""Rechecking code that this release cannot generate again, by what it states and by what it computes."""

import ast
import json
import re
import zlib
from base64 import b64decode
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.generate import MANIFEST_SUFFIX
from plainsvm.dataset import Dataset
from plainsvm.files import write_files
from plainsvm.model import Floats, Model, Status
from plainsvm.model.interface import Interface
from plainsvm.prediction.runs import split_runs
from plainsvm.project import pack
from plainsvm.project.audit.differences import check_of
from plainsvm.project.audit.opened import OpenedPack
from plainsvm.text import counted
from plainsvm.validation import oracle
from plainsvm.validation.harness.interface import StoredCode, refuse_other_files
from plainsvm.validation.harness.syntax import c_tokens
from plainsvm.validation.synthetic.inputs import ordinary_rows, scattered_rows
from plainsvm.validation.verify.checks.fidelity import COUPLING_TOLERANCE, is_settled
from plainsvm.validation.verify.result import Check

SYNTHETIC_WORK, SYNTHETIC_ROWS = 2e7, (100, 2_000)
"""So many inputs are made as this pays for, in bytes of the code."""
STREAMED_ROWS = 300
RUN_GAINS = (1.0, 1.0, 0.97, 1.03, 0.9, 1.1, 0.7, 1.5)
CORRECTION_TOLERANCE = 0.005
"""Of a feature's usual range."""
ODD_RUNS = 0.1
"""No bound is proven for a run, and this share of them may lie at a tie or a limit that rounding decides."""


def file_faults(opened: OpenedPack, code: StoredCode) -> Iterator[str]:
    opened.left_out += ["the Python predictor's logic", "the build files and examples", "the worked example"]
    opened.left_out += ["the header's encode"] * (code.fixed and opened.evidence.version > 1)
    yield from _header_faults(opened, code)
    name, release = code.name, opened.release
    for path in (name + suffix for suffix in (".h", ".py")):
        if f"plainsvm {release} ".encode() not in opened.read(path):
            yield f"{path} does not say that plainsvm {release} generated it"
    manifest = json.loads(opened.read(name + MANIFEST_SUFFIX))
    if manifest["generator"] != release:
        yield f"{name}{MANIFEST_SUFFIX} is not one that plainsvm {release} wrote"
    originals = {f"{name}.h": f"{name}.h", f"{name}.c": f"{name}.c", f"{name}.model.json": pack.MODEL}
    for path in dict.fromkeys([*manifest["files"], *(opened.listing.hashes if opened.listing else ())]):
        if (original := originals.get(PurePosixPath(path).name)) and opened.read(path) != opened.read(original):
            yield f"{path} is no copy of {original}"
    yield from _python_faults(opened, code)


def _header_faults(opened: OpenedPack, code: StoredCode) -> Iterator[str]:
    model, evidence, asked = opened.model, opened.evidence, opened.project.code
    sizes = {"N_FEATURES": model.row_length, "N_CLASSES": len(model.classes), "N_SCORES": model.n_scores}
    if window := model.window:
        sizes |= {"WINDOW_LENGTH": window.length, "HOP": window.hop, "N_CHANNELS": len(model.inputs)}
    arithmetic = "fixed" if code.fixed else f"float{8 * code.input_type.itemsize}"
    right = {
        "the model's identifier": code.identifier == model.identifier,
        "the arithmetic": arithmetic == evidence.arithmetic,
        "the class names": code.class_names == list(map(str, model.classes)),
        "the bound of the evidence": code.number("ERROR_BOUND") == evidence.code.bound,
        **{macro: code.number(macro) == size for macro, size in sizes.items()},
        "the run functions as the project asks": ("run_add" in code.functions) != ("runs" in asked.without),
        "the shortcut as the project asks": ("classify" in code.functions) == bool(asked.shortcut),
    }
    families: dict[str, Any] = {"FEATURE_": range(len(model.inputs)), "CLASS_": range(len(model.classes))}
    if evidence.version > 1:
        interface = Interface.of(model, arithmetic)
        definition = f'#define {code.name.upper()}_INTERFACE_ID "{interface.identifier}"'
        right["the interface's identifier"] = definition.encode() in opened.read(f"{code.name}.h")
        right["the model's steps"] = code.stated.get("INPUT_STEPS", []) == list(interface.steps or ())
        least, most = code.limits[:, : len(model.inputs)].tolist()
        families |= {"INPUT_MIN_": least, "INPUT_MAX_": most, "INPUT_STEP_": interface.steps or ()}
    for prefix, expected in families.items():
        stated = [values for macro, values in code.stated.items() if macro.startswith(prefix)]
        right[f"the model's {prefix} macros"] = stated == [[value] for value in expected]
    yield from (f"{code.name}.h does not have {what}" for what, holds in right.items() if not holds)


def _python_faults(opened: OpenedPack, code: StoredCode) -> Iterator[str]:
    """The Python is read and never run. Each of its tables must stand in the C."""
    kind = code.input_type if not code.fixed else np.float64
    literals = [token for token in c_tokens(opened.read(f"{code.name}.c")) or [] if re.match(r"\.?\d", token)]
    in_c = np.array([_value(literal) for literal in literals]).astype(kind).tobytes()
    try:
        statements = ast.parse(opened.read(f"{code.name}.py")).body
    except (SyntaxError, RecursionError, MemoryError):
        yield f"{code.name}.py is no Python"
        return
    for statement in statements:
        if isinstance(statement, ast.Assign) and table_sizes(statement.value).astype(kind).tobytes() not in in_c:
            yield f"{code.name}.py has a table {ast.unparse(statement.targets[0])} that {code.name}.c has not"


def table_sizes(value: ast.expr) -> Floats:
    """The absolute values in a table of the Python, which lists them or packs them. Any other value has none."""
    nodes = [node for node in ast.walk(value) if isinstance(node, ast.Constant)]
    constants: list[Any] = [node.value for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset))]
    calls = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
    if "_unpacked" in calls:
        code, *lines = (constant for constant in constants if isinstance(constant, str))
        return np.abs(np.frombuffer(b"".join(map(b64decode, lines)), f"<{code}").astype(np.float64))
    return np.array(constants if isinstance(value, ast.List) or "_rounded" in calls else [], dtype=np.float64)


def _value(literal: str) -> float:
    """Of a C constant, which has no sign."""
    if literal.lower().startswith("0x"):
        return float.fromhex(literal.rstrip("fF") if "p" in literal.lower() else literal.rstrip("uUlL"))
    return float(literal.rstrip("uUlLfF"))


def _single_places(model: Model) -> NDArray[np.bool_]:
    """A row for each value that is tried by itself. Of a window, those of its first and its last sample."""
    places, n_inputs = np.arange(model.row_length), len(model.inputs)
    return np.asarray(places == np.union1d(places[:n_inputs], places[-n_inputs:])[:, None])


def check_against_oracle(opened: OpenedPack, code: StoredCode, test: Dataset | None) -> Check:
    opened.left_out += ["the proof of the bound", "the seeded faults, the branch coverage and the sanitizers"]
    opened.left_out += ["the proof of the shortcut's table"] * ("classify" in code.functions)
    model, rng = opened.model, np.random.default_rng(0)
    count = int(np.clip(SYNTHETIC_WORK / code.operations, *SYNTHETIC_ROWS))
    low, high = model.ranges
    inside, each = ordinary_rows(model, 1, rng), _single_places(model)
    ends = (low, high, low - (high - low) / 100 - 1, high + (high - low) / 100 + 1, np.nan)
    made = [
        ordinary_rows(model, count, rng),
        scattered_rows(model, count, rng),
        *(np.where(each, e, inside) for e in ends),
    ]
    synthetic = np.concatenate([code.nearest_input(np.concatenate(made)), vector_rows(opened, code)])
    faults = [] if code.self_test_passes else [f"{code.name}_self_test fails"]
    faults += _row_faults(code, synthetic)[0]
    length = max([200, *(2 * part.min_rows for part in (model.alarm, model.alignment) if part)])
    runs = [np.clip(gain * ordinary_rows(model, length, rng), low, high) for gain in RUN_GAINS]
    runs += [runs[0][:1], np.full_like(runs[0], np.nan)]
    run_faults, n_odd = _run_faults(code, [code.nearest_input(rows) for rows in runs])
    faults += run_faults
    if test:
        encoded = code.encode(test.x)
        on_test, n_certain = _row_faults(code, encoded)
        test_runs = [encoded[rows] for rows in split_runs(test.runs, len(test)).values()]
        run_faults, odd_of_test = _run_faults(code, test_runs)
        faults, n_odd = [*faults, *on_test, *run_faults], n_odd + odd_of_test
        if opened.evidence.verification.fidelity:
            faults += opened.differences({"verification.fidelity.rows_certain": n_certain})
    inputs = counted(len(synthetic), "synthetic input") + (f" and {counted(len(test), 'test row')}" if test else "")
    fine = f"in the emulator, the pack's own C agrees with the oracle within its stated bound, on {inputs} and on runs"
    fine += f", but for the correction or the verdict of {counted(n_odd, 'run')}, which a tie may decide" * bool(n_odd)
    return check_of("verification", list(dict.fromkeys(faults)), fine)


def _row_faults(code: StoredCode, encoded: NDArray[Any]) -> tuple[list[str], int]:
    """Also gives the number of rows that the code calls certain."""
    model, found, (least, most) = code.model, code.classify(encoded), code.limits
    valid = ((least <= encoded) & (encoded <= most)).all(axis=1)
    x = np.clip(code.decode(encoded[valid]), *model.ranges)
    scores = oracle.scores(model, x, "extended")
    exact, status, scores = oracle.answer(model, x, scores), found.status[valid], scores.astype(np.float64)
    bound, (low, high) = code.number("ERROR_BOUND"), model.usual_ranges
    is_usual = ((low <= x) & (x <= high)).all(axis=1, keepdims=True)
    bounds = np.where(is_usual, code.number("USUAL_ERROR_BOUND", bound), bound) + np.spacing(np.abs(scores))
    loud = oracle.loud_rows(model, code.decode(encoded), valid)
    is_anomaly = (found.class_index == 0) & (np.abs(found.scores[:, 0] - oracle.loud_score(model)) <= bound)
    wrong = {
        "the status is wrong": (valid | loud) == (found.status == Status.INVALID_INPUT),
        "a row beyond the range is no anomaly": loud & ~is_anomaly,
        "the shortcut gives another class": found.shortcut_class != found.class_index,
        "a score errs by more than the header's bound": ~(np.abs(found.scores[valid] - scores) <= bounds).all(axis=1),
    }
    tolerance = np.zeros(len(x))
    if (rule := model.head.probabilities) and exact.probabilities is not None:
        tolerance = COUPLING_TOLERANCE + np.abs(rule.slopes).max() * len(model.classes) * bounds.max(axis=1)
        tolerance[model.head.pairwise & (np.abs(scores) <= 2 * bounds).any(axis=1)] = 1
        errors = np.abs(found.probabilities[valid] - exact.probabilities).max(axis=1)
        wrong["a probability is not the model's"] = ~(errors <= tolerance)
    differs = (status != exact.status) | (
        found.class_index[valid] != np.where(status == Status.OK, exact.class_index, -1)
    )
    wrong["the class is not the model's"] = differs & (
        found.certain[valid] | is_settled(model, exact, scores, bounds, tolerance)
    )
    faults = [f"{what} on {mask.sum():,} of {len(encoded):,} inputs" for what, mask in wrong.items() if mask.any()]
    if model.window and (n_faults := code.stream_faults(encoded[:: 1 + len(encoded) // STREAMED_ROWS])):
        faults.append(f"a stream does not give what predict does at {counted(n_faults, 'sample')}")
    return faults, int(found.certain.sum())


def _run_faults(code: StoredCode, runs: list[NDArray[Any]]) -> tuple[list[str], int]:
    """Also gives the number of runs whose correction or verdict is not the model's. A few are no fault."""
    model, odd, faults = code.model, 0, []
    allowed = CORRECTION_TOLERANCE * np.ptp(model.usual_ranges, axis=0) + 4 * code.steps * code.fixed
    for encoded in runs:
        found, x = code.count(encoded, with_rows=True), code.decode(encoded)
        tally = np.bincount(found.class_index + 1, minlength=len(found.counts) + 1)
        if [found.rejected, *found.counts] != tally.tolist():
            faults.append("a run is miscounted")
        seen = ~np.isin(found.status, (Status.INVALID_INPUT, Status.NOT_ALIGNED))
        if (code.classify(found.corrected[seen].astype(code.input_type)).class_index != found.class_index[seen]).any():
            faults.append("a row gets another class within a run than by itself")
        correction = oracle.correction_of(model, x, np.ones(len(x), dtype=np.int64))
        exact = oracle.corrected(model, correction, x[seen]) if correction else x[seen]
        is_corrected = (np.abs(code.decode(found.corrected[seen]) - exact) <= allowed).all()
        odd += not is_corrected or found.verdict != oracle.answer_run(model, x)[1]
    if odd > max(1, ODD_RUNS * len(runs)):
        faults.append(f"the correction or the verdict is not the model's in {odd:,} of {counted(len(runs), 'run')}")
    return faults, odd


def _vector_words(opened: OpenedPack, name: str) -> NDArray[np.uint32]:
    text = opened.read(f"{pack.VECTORS}/{name}_vectors.h").decode(errors="replace")
    return np.array([int(word, 16) for word in re.findall(r"0x([0-9A-F]{8})U", text)], dtype="<u4")


def vector_rows(opened: OpenedPack, code: StoredCode) -> NDArray[Any]:
    """The single rows among the pack's test vectors, which its build chose as the most telling and demanding.

    They follow one word of another request, and each begins with the word 2.
    """
    width = code.model.row_length
    words = _vector_words(opened, code.name)[1:] if opened.evidence.verification.passed else np.zeros(0, "<u4")
    length = 1 + width * code.input_type.itemsize // 4
    requests = words[: len(words) // length * length].reshape(-1, length)
    return requests[np.logical_and.accumulate(requests[:, 0] == 2), 1:].copy().view(code.input_type)


def check_vectors(opened: OpenedPack, code: StoredCode) -> Check:
    names = [f"{code.name}_board_test.c", f"{code.name}_vectors.h"]
    sources = {name: opened.read(f"{pack.VECTORS}/{name}") for name in names}
    refuse_other_files(sources | {f"{code.name}.h": b""})
    write_files({code.folder / name: content for name, content in sources.items()})
    words = _vector_words(opened, code.name)
    printed = code.run_board_test(names[0], 20 * len(words) * (code.model.n_scores + len(code.model.classes) + 100))
    begins = f"plainsvm: begin {code.identifier} {zlib.crc32(words.tobytes()):08x}" in printed
    faults = (
        [] if begins and "plainsvm: end" in printed else ["the test program does not run these vectors to their end"]
    )
    return check_of("vectors", faults, "in the emulator, the pack's test program runs its vectors to their end")
