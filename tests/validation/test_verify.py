"""`verify` passes sound code, and fails on each kind of damage with the check that is about it."""

import json
import re
import shutil

import numpy as np
import pytest

import plainsvm
from plainsvm.validation.harness import runners
from plainsvm.validation.verify.checks.source import as_generated
from plainsvm.validation.verify.result import Verification
from plainsvm.validation.verify.verify import choose_compilers
from support import random_model, random_rows, shared, tool
from support.kinds import KINDS
from support.random_models import with_limits
from support.verifying import checks, verify_quickly

MODEL = random_model(1, rule="highest")
ROWS = random_rows(1)


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    plainsvm.generate(MODEL, folder, "cells")
    return folder


@pytest.fixture
def as_if_generated(monkeypatch):
    """A test's edit stands for a fault of the generator, so the edited files are run."""
    monkeypatch.setattr(as_generated, "edited_files", lambda _: [])


@pytest.fixture
def folder(pristine, tmp_path, as_if_generated):
    return shutil.copytree(pristine, tmp_path / "generated")


@pytest.fixture(scope="module")
def sound(pristine):
    return plainsvm.verify(pristine, ROWS)


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


def into_predict(folder, statement):
    edit(folder / "cells.c", r"(cells_status_t cells_predict\(.*\)\n\{)", rf"\1 {statement}")


def on_host(folder, *rows, **options):
    return plainsvm.verify(folder, *rows, targets=["host"], **options)


def test_sound_code_passes_every_check(sound):
    assert sound
    assert {check.name for check in sound.checks if check.outcome != "passed"} <= {"address sanitizer"}
    host, chip = sound.builds
    assert (host.target, host.mismatches, host.inputs) == ("host", 0, sound.inputs.made + len(ROWS))
    assert (chip.target, chip.mismatches, chip.undefined_symbols, chip.cost.ram) == ("cortex-m4f", 0, (), 0)
    assert 12 * 20 < chip.cost.mean <= chip.cost.worst < 12 * 200
    assert 0 < sound.fidelity.largest_error < sound.fidelity.bound
    assert sound.faults.caught["table"] == sound.faults.seeded["table"]
    assert sum(sound.faults.caught.values()) + len(sound.faults.silent) == sum(sound.faults.seeded.values())
    assert sound.operations["division"] == 0 < sound.operations["multiplication"]


def test_the_command_repeats_the_result_exactly_and_stores_no_row(cli, pristine, sound, tmp_path):
    np.savetxt(tmp_path / "rows.csv", ROWS, "%.17g", ",", header="x1,x2,x3", comments="")
    outcome = cli("verify", pristine, tmp_path / "rows.csv", "--json")
    assert outcome.status == 0
    assert Verification.model_validate(json.loads(outcome.out)) == sound
    assert not any(f"{value:.6f}"[:-1] in outcome.out for value in ROWS[:, 1])


@pytest.mark.usefixtures("quick_verification")
def test_one_altered_coefficient_exits_1(cli, folder):
    def slightly_more(match):
        return f"{match[1]}{np.nextafter(np.float32(match[2]), np.float32(np.inf))!s}f"

    edit(folder / "cells.c", r"(coefficients\[[^=]*= \{[\s{]*)(-?[\d.]+)f", slightly_more)
    outcome = cli("verify", folder, "--target", "host")
    assert outcome.status == 1
    assert re.search(r"C against Python +FAILED", outcome.out)
    assert re.search(r"self test +FAILED", outcome.out)
    assert "NOT VERIFIED" in outcome.out


@pytest.mark.usefixtures("quick_verification")
def test_a_fault_shared_by_the_c_and_the_python_is_left_to_the_oracle(folder):
    MODEL.replace(intercepts=MODEL.intercepts + np.array([0, 0.01, 0])).save(folder / "cells.model.json")
    result = on_host(folder)
    assert "C against Python" in checks(result, "passed")
    assert {"scores against the oracle", "classes against the oracle"} <= checks(result, "failed").keys()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("this is no C;", r"cells\.c:\d+:\d+: error"),
        ("*(volatile int *)8 = 0;", "crashed"),
        ("for (volatile int i = 0; i < 1;) {}", "did not end"),
        ("exit(0);", "answered with 0 bytes"),
    ],
)
def test_c_that_cannot_be_run_fails_and_leaves_the_rest_not_run(folder, monkeypatch, statement, message):
    if message == "did not end":
        monkeypatch.setattr(runners, "PATIENCE", 1)
    edit(folder / "cells.c", "#include <stddef.h>", "#include <stdlib.h>")
    into_predict(folder, statement)
    result = plainsvm.verify(folder)
    assert not result
    assert re.search(message, checks(result, "failed")["C on host"])
    assert {"C against Python", "scores against the oracle", "seeded faults"} <= checks(result, "not run").keys()
    assert "C on cortex-m4f" not in checks(result, "passed")


@pytest.mark.usefixtures("quick_verification")
def test_python_that_needs_more_than_the_standard_library_fails(folder):
    edit(folder / "cells.py", "import struct", "import struct, numpy")
    assert "No module named 'numpy'" in checks(on_host(folder), "failed")["C against Python"]


@pytest.mark.usefixtures("quick_verification")
def test_code_that_differs_on_one_target_only_fails_there(folder):
    edit(
        folder / "cells.c",
        r"(result->class_index = class_index;)",
        r"\1\n#ifdef __riscv\nresult->scores[1] *= 2.0f;\n#endif\n",
    )
    result = plainsvm.verify(folder, targets=["cortex-m0plus", "rv32imac"])
    assert checks(result, "failed").keys() == {"C on rv32imac"}


def test_a_hidden_branch_a_division_and_an_unchecked_table_are_all_found(folder):
    into_predict(folder, "if (x[1] == secret[0]) { return (cells_status_t)(x[0] / x[2]); }")
    edit(
        folder / "cells.c",
        r"(/\* ---- Logic)",
        r"static const float secret[1] = { 0.123456f };\nint helper(void) { return 1; }\n\1",
    )
    result = on_host(folder)
    assert [missed.split(": ")[1] for missed in result.coverage.missed] == ["x[1] == secret[0] was never true"]
    assert checks(result, "incomplete").keys() == {"branch coverage"}
    failed = checks(result, "failed")
    assert "divides" in failed["operations"]
    assert "secret" in failed["seeded faults"]
    assert "exports helper" in failed["symbols"]


def test_the_sanitizers_find_a_harmless_looking_read_beyond_a_table(folder):
    into_predict(folder, "{ volatile size_t n = 3; volatile float unused = cells_origin[n]; (void)unused; }")
    result = on_host(folder, cc=tool("gcc"))
    assert "C against Python" in checks(result, "passed")
    assert {"undefined behaviour", "address sanitizer"} <= checks(result, "failed").keys()


def test_a_write_beyond_a_parameter_is_found_without_the_address_sanitizer(as_if_generated, tmp_path):
    plainsvm.generate(KINDS["alignment"], tmp_path, "cells")
    edit(tmp_path / "cells.c", r"j < (CELLS_N_FEATURES; j\+\+\) \{\s+aligned\[j\] = 0.0f)", r"j <= \1")
    assert "undefined behaviour" in checks(verify_quickly(tmp_path), "failed")


@pytest.mark.usefixtures("quick_verification")
def test_the_python_gets_a_sample_unless_all_is_asked_for(pristine, monkeypatch):
    monkeypatch.setattr("plainsvm.validation.verify.test_plan.PYTHON_ROWS", (16, 50))
    rows = np.vstack([ROWS, [[np.nan, 0, 0], [1e300, 0, 0]]])
    sampled, complete = (on_host(pristine, rows, all_rows=all_rows) for all_rows in (False, True))
    assert sampled and complete
    assert (sampled.inputs.rows, sampled.inputs.rows_in_python, complete.inputs.rows_in_python) == (202, 50, 202)


def with_a_loss_for_each_mistake(model):
    """Steep enough for every class to win somewhere, and for probabilities to reach their floor."""
    rule = model.head.probabilities
    loss = None if rule.loss is None else (1 + rule.loss) * (1 - np.eye(len(rule.loss)))
    return model.with_head(probabilities=rule.replace(slopes=rule.slopes * 200, loss=loss))


@pytest.mark.parametrize(
    ("model", "arithmetic", "missed", "survivors"),
    [
        (KINDS["alignment"].replace(alarm=with_limits(KINDS["alignment"]).alarm), "float32", [], []),
        (with_limits(KINDS["alarm"]), "fixed", [], []),
        (with_a_loss_for_each_mistake(KINDS["loss and novelty"]), "float64", [], []),
        # No input gives log-odds of exactly 0, and the coupling always settles before its last round.
        (
            with_a_loss_for_each_mistake(KINDS["coupled"]),
            "float32",
            ["(_Bool)(t > 0.0f) was never false", "t > 0.0f was never false"],
            ["< made <= in turn < 100U"],
        ),
    ],
    ids=["alignment", "alarm", "loss and novelty", "coupled"],
)
def test_runs_and_rejection_are_verified(tmp_path, model, arithmetic, missed, survivors):
    plainsvm.generate(model, tmp_path, "cells", arithmetic)
    result = on_host(tmp_path, random_rows(3, n_rows=40))
    assert checks(result, "failed") == {}
    assert result.builds[0].runs >= 3
    assert (
        [branch.partition(": ")[2] for branch in result.coverage.missed],
        [fault.change for fault in result.faults.open],
    ) == (missed, survivors)
    assert ("seeded faults" in checks(result, "incomplete")) == bool(survivors)
    assert not any("n_rows" in fault.change for fault in result.faults.silent)


@pytest.mark.usefixtures("quick_verification")
def test_a_fault_in_the_run_code_alone_is_found(folder):
    edit(folder / "cells.c", r"run->rejected \+= 1U", "run->rejected += 2U")
    failed = checks(on_host(folder), "failed")
    assert "a run: rejected is" in failed["C against Python"]
    assert "miscounted" in failed["runs"]


@pytest.mark.parametrize(
    ("file", "arithmetic", "comparison"),
    [
        ("cells.c", "float32", r"(lead) > (\(cells_score_bounds)"),
        ("cells.py", "fixed", r"(lead) > (\(_SCORE_BOUNDS)"),
    ],
)
@pytest.mark.usefixtures("quick_verification")
def test_an_edit_that_shows_only_at_an_exact_tie_is_found(as_if_generated, tmp_path, file, arithmetic, comparison):
    plainsvm.generate(MODEL, tmp_path, "cells", arithmetic)
    edit(tmp_path / file, comparison, r"\1 >= \2")
    assert checks(on_host(tmp_path), "failed").keys() == {"comparisons"}


def test_the_range_of_each_of_many_features_is_tried(as_if_generated, tmp_path):
    plainsvm.generate(random_model(1, "linear", n_features=40), tmp_path, "cells")
    edit(tmp_path / "cells.c", r"\(x\[j\] <= ", "((j == 35U) || x[j] <= ")
    assert "beyond its range" in checks(verify_quickly(tmp_path), "failed")["classes against the oracle"]


def test_the_users_runs_expose_a_correction_that_the_stages_let_pass(as_if_generated, monkeypatch, tmp_path):
    plainsvm.generate(KINDS["alignment"], tmp_path, "cells")
    edit(tmp_path / "cells.c", r"gained \+ \(run->offset", "gained - (run->offset")
    monkeypatch.setattr("plainsvm.validation.verify.checks.runs.whole_runs.alignment_fault", lambda *_: None)
    assert "rows get another class" in checks(verify_quickly(tmp_path, random_rows(3)), "failed")["runs"]


def test_an_alignment_that_stops_one_row_early_is_found(as_if_generated, tmp_path):
    plainsvm.generate(KINDS["alignment"], tmp_path, "cells")
    edit(tmp_path / "cells.c", "n_rows <= CELLS_MAX_ROWS", "n_rows < CELLS_MAX_ROWS")
    assert "exactly MAX_ROWS" in checks(verify_quickly(tmp_path), "failed")["runs"]


@pytest.mark.parametrize("arithmetic", ["float32", "float64", "fixed"])
def test_the_blood_model_on_real_cells(tmp_path, arithmetic):
    train = plainsvm.read_data(shared("blood/cells_train.csv"), features=["x1", "x2"])
    model = plainsvm.train(
        plainsvm.Dataset(train.feature_names, train.x, train.labels), plainsvm.Settings(cost=10, gamma=0.5)
    )
    plainsvm.generate(model, tmp_path, "blood", arithmetic)
    result = plainsvm.verify(tmp_path, plainsvm.read_data(shared("blood/cells2.csv"), model).x[::4])
    assert result
    assert result.coverage.missed == ()
    assert result.faults.open == []
    assert arithmetic == "fixed" or result.fidelity.rows_certain > 0.998 * result.fidelity.rows


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "z80"], "there is no target 'z80'"),
        (["--cc", "no-such-compiler"], "cannot run no-such-compiler"),
        (["--target", "avr", "--cc", "bundled"], "does not compile for avr"),
        (["--board-output", "no-such.log"], "cannot read no-such.log"),
        (["no-such.csv"], "no-such.csv"),
    ],
)
def test_bad_input_exits_2(cli, pristine, arguments, message):
    outcome = cli("verify", pristine, *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_missing_file_exits_2(cli, folder, tmp_path):
    (folder / "cells.py").unlink()
    assert cli("verify", folder).status == cli("verify", tmp_path / "nothing").status == 2


def test_each_compiler_serves_the_targets_that_it_is_for():
    gcc, clang, arm = map(tool, ("gcc", "clang", "arm-none-eabi-gcc"))

    def chosen(targets, cc):
        return {compiler.target.name: compiler.words[0] for compiler in choose_compilers(targets, cc)}

    assert chosen([], gcc) == {"host": gcc, "cortex-m4f": "bundled"}
    assert chosen([], f"{arm} -mcpu=cortex-m0plus") == {"host": "bundled", "cortex-m0plus": arm}
    assert chosen(["rv32imac", "cortex-m4f"], [clang, arm]) == {"host": "bundled", "rv32imac": clang, "cortex-m4f": arm}
    with pytest.raises(plainsvm.InputError, match="second compiler"):
        chosen([], [gcc, clang])
