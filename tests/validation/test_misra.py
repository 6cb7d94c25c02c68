"""The generated C under the real cppcheck, and proof that the check can fail."""

import json
import re
import subprocess

import pytest

import plainsvm
from plainsvm.codegen.backends.names import MAX_NAME
from plainsvm.codegen.backends.sources import render_sources
from plainsvm.codegen.build import build
from plainsvm.validation.verify.misra import MAX_TABLE, check_misra
from support import random_model, tool
from support.kinds import FLOATING_ONLY, KINDS
from support.random_models import varied_model

CASES = [
    *((kind, "float32") for kind in KINDS),
    *((kind, "fixed") for kind in KINDS if kind not in FLOATING_ONLY),
    ("alignment", "float64"),
]


@pytest.fixture(autouse=True)
def cppcheck():
    return tool("cppcheck")


def sources_of(model, arithmetic="float32", name="m"):
    return render_sources(build(model, arithmetic), name)


def line_at(sources, place):
    file, line = place.split(":")
    return sources[file].splitlines()[int(line) - 1].strip()


@pytest.mark.parametrize(("kind", "arithmetic"), CASES)
def test_every_kind_of_code_has_only_advisory_findings_and_each_has_a_record(kind, arithmetic):
    sources = sources_of(KINDS[kind], arithmetic)
    result = check_misra(sources)
    assert (result.outcome, result.violations) == ("passed", ())
    assert result.deviations
    for finding in result.deviations:
        assert finding.category == "advisory"
        assert finding.code == line_at(sources, finding.place)


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_a_shortcut_whose_grid_starts_at_0_has_no_idle_operation(arithmetic):
    model = random_model(1, n_features=1)
    model = model.replace(inputs=(model.inputs[0].replace(low=0, high=40_000, usual=(0, 40_000)),))
    sources = render_sources(build(model, arithmetic, ["runs"], 100), "m")
    assert re.search(r"M_GRID_START_0 0\b", sources["m.c"])
    assert check_misra(sources).violations == ()


@pytest.mark.parametrize("seed", range(6))
def test_random_combinations_have_no_violation(seed):
    model, _ = varied_model(seed)
    assert check_misra(sources_of(model, ("fixed", "float32")[seed % 3 == 0])).outcome == "passed"


def test_awkward_names_add_no_violation():
    model = KINDS["rbf"].replace(classes=("/* a // b */", "what??/", "é1\\" + "long" * 40))
    assert check_misra(sources_of(model, name="n" * MAX_NAME)).outcome == "passed"


def test_seeded_faults_are_found_with_their_category_and_place():
    faults = {
        "10.1": ("required", "static int32_t m_shifted(int32_t a) { return a >> 1U; }"),
        "17.6": ("mandatory", "static int32_t m_first(const int32_t a[static 2]) { return a[0]; }"),
        "17.8": ("advisory", "static int32_t m_changed(int32_t a) { a = 2 * a; return a; }"),
        "uninitvar": ("cppcheck", "static int32_t m_unset(void) { int32_t a; return a; }"),
    }
    sources = sources_of(KINDS["smallest"])
    sources["m.c"] += "".join(f"{code}\n" for _, code in faults.values())
    result = check_misra(sources)
    found = {finding.rule: (finding.category, line_at(sources, finding.place)) for finding in result.violations}
    assert result.outcome == "failed"
    assert found.items() >= faults.items()


def test_a_long_table_is_left_out_openly_and_moves_no_line():
    sources = sources_of(random_model(1, n_classes=2, n_centres=MAX_TABLE // 2))
    sources["m.c"] += "static int32_t m_shifted(int32_t a) { return a >> 1U; }\n"
    result = check_misra(sources)
    assert "not shown the numbers in 1 table" in result.detail
    assert [(f.rule, f.place) for f in result.violations] == [("10.1", f"m.c:{len(sources['m.c'].splitlines())}")]


def test_code_that_cppcheck_skips_has_not_passed():
    sources = sources_of(KINDS["smallest"])
    result = check_misra(sources | {"m.c": "#error unreadable\n" + sources["m.c"]})
    assert result.outcome == "not run"
    assert "unreadable" in result.detail


def test_a_reviewers_plain_run_analyses_every_configuration(tmp_path, cppcheck):
    plainsvm.generate(KINDS["smallest"], tmp_path, "m")
    with (tmp_path / "m.c").open("a") as source:
        source.write("static int planted = 010;\n")  # found only if the analysis gets to the end
    command = [cppcheck, "--addon=misra", "--enable=style", "--force", "--template=<{id}>", "m.c"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    found = {name.removeprefix("misra-c2012-") for name in re.findall(r"<(.*)>", finished.stderr)}
    assert "7.1" in found
    assert found <= {"7.1", "2.5", "8.7", "8.9", "constParameterPointer"}


def test_the_command_prints_the_record_and_tells_the_outcome_by_its_status(cli, tmp_path, monkeypatch):
    plainsvm.generate(KINDS["smallest"], tmp_path, "m")
    passed = cli("misra", tmp_path)
    assert passed.status == 0
    assert re.search(r"Deviation: 2\.5 \(advisory\)\n.*m\.h:\d+: #define M_MODEL_ID", passed.out, re.DOTALL)

    with (tmp_path / "m.c").open("a") as file:
        file.write("static const int32_t m_octal = 017;\n")
    failed = cli("misra", tmp_path, "--json")
    assert failed.status == 1
    assert "7.1" in [finding["rule"] for finding in json.loads(failed.out)["violations"]]

    monkeypatch.setenv("PATH", str(tmp_path))
    absent = cli("misra", tmp_path)
    assert (absent.status, absent.out) == (2, "")
    assert "cppcheck is not installed" in absent.err
