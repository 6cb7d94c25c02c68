import re
import runpy
import sys

import pytest

from support import ROOT, shared


@pytest.fixture
def example(monkeypatch, capsys):
    """Run an example as a script, and give what it printed."""

    def run(name, *arguments):
        monkeypatch.syspath_prepend(ROOT / "examples")
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def numbers(line):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*(?:e[-+]\d+)?", line)]


def test_separable_line(example, tmp_path):
    soft, hard = example("separable_line", "--figure", tmp_path / "line.png").splitlines()
    assert numbers(soft)[1:3] == pytest.approx([5, 3], abs=0.4)
    assert numbers(hard)[:2] == pytest.approx([5, 3], abs=0.4)
    assert hard.endswith(" 0 errors")
    assert (tmp_path / "line.png").read_bytes().startswith(b"\x89PNG")


def test_overlapping_classes(example):
    refusal, _, violators, without = example("overlapping_classes").splitlines()
    assert "infeasible" in refusal
    assert numbers(violators)[0] == numbers(violators)[1] > 10
    assert numbers(without)[1] < 1e-6


def test_primal_and_dual(example):
    primal, dual, fast = map(numbers, example("primal_and_dual").splitlines())
    assert dual == pytest.approx(primal, abs=2e-4)
    assert fast == pytest.approx(primal[:3], abs=0.02)


def test_budget_sweep(example):
    _, too_small, *lines, too_large = example("budget_sweep").splitlines()
    _, margins, _, costs, differences = map(list, zip(*map(numbers, lines), strict=True))
    assert "infeasible" in too_small and "lower the budget" in too_large
    assert len(lines) == 3 and margins == sorted(margins) and costs == sorted(costs, reverse=True)
    assert max(differences) < 1e-5


def test_checkerboard(example):
    narrow, wide = map(numbers, example("checkerboard", shared("benchmarks/checker.txt")).splitlines())
    assert narrow == pytest.approx([10, -27708.69, -0.159, 66, 100], rel=1e-6)
    assert wide == pytest.approx([0.5, -24432562.03, 3.175, 322, 94.1], rel=1e-6)


def test_blood_study_meets_its_specification_over_rows(example, tmp_path):
    printed = example("blood_study", shared("blood/Blood-Cell-data.rda"), "--output", tmp_path)
    rows = [numbers(line) for line in printed.splitlines() if "%" in line]
    assert [row[0] for row in rows] == [95.5, 65] + [95] * 10
    assert all(min(as_tuned, other_folds) >= limit for limit, as_tuned, other_folds, *_ in rows)
    assert len(list(tmp_path.glob("*.png"))) == 4
