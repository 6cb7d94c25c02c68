"""The test program for real hardware, built as a user would, and the AVR target that runs it."""

import re
import subprocess
from contextlib import ExitStack
from unittest import mock

import pytest

import plainsvm
from plainsvm.model import Expansion, Kernel
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.checks.chips import check_board
from support import random_model, random_rows, tool

MAIN = """#include <stdio.h>
void cells_board_test(void (*put)(char));
static void put(char character) { putchar(character); }
int main(void) { puts("booting"); cells_board_test(put); return 0; }
"""


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """The generated folder, and what its board test printed."""
    folder = tmp_path_factory.mktemp("board")
    plainsvm.generate(random_model(1, "linear"), folder, "cells")
    assert plainsvm.verify(folder, random_rows(1), targets=["host"], board_test=folder / "test")
    (folder / "test/main.c").write_text(MAIN)
    sources = [folder / "cells.c", *(folder / "test").glob("*.c")]
    warnings = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
    subprocess.run([tool("gcc"), *warnings, f"-I{folder}", *sources, "-o", folder / "test/firmware"], check=True)
    return folder, subprocess.run(folder / "test/firmware", capture_output=True, text=True, check=True).stdout


def check(board, tmp_path, log, encoding="utf-8"):
    (tmp_path / "log.txt").write_text(log, encoding)
    result = plainsvm.verify(
        board[0], targets=["host"], board_output=tmp_path / "log.txt", board_test=tmp_path / "again"
    )
    (outcome,) = (check for check in result.checks if check.name == "board output")
    assert result.passed == (outcome.outcome == "passed")
    return outcome


@pytest.fixture(scope="module")
def checked(board, tmp_path_factory):
    """The folder and the outcome of checking an untidy log, and the replies that the log was compared with."""
    folder = tmp_path_factory.mktemp("checked")
    log = re.sub(r"(?m)^", "12:00:01.337 -> ", board[1][:500] + board[1])
    with mock.patch("plainsvm.validation.verify.verify.check_board", wraps=check_board) as spy:
        outcome = check(board, folder, log, "utf-16")
    return folder, outcome, spy.call_args.args[1]


def test_a_log_with_time_stamps_and_a_reset_passes_and_the_vectors_owe_nothing_to_the_data(board, checked):
    folder, outcome, _ = checked
    assert outcome.outcome == "passed"
    assert (folder / "again/cells_vectors.h").read_text() == (board[0] / "test/cells_vectors.h").read_text()


@pytest.mark.usefixtures("quick_verification")
def test_a_failed_board_fails_the_verification_and_gets_no_new_vectors(board, tmp_path):
    assert check(board, tmp_path, "booting").outcome == "failed"
    assert not (tmp_path / "again").exists()


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"(?s)(.{3000}.*? )00000000", r"\g<1>00000001", "1 of .* differ"),
        (r"\nplainsvm: = .*", "", "answered with"),
        ("plainsvm: end", "", "no complete output"),
        (r"begin \w+", "begin 0123456789abcdef", "model 0123456789abcdef"),
        (r"(begin \w+) \w+", r"\1 00000000", "other test vectors"),
    ],
)
def test_a_wrong_or_incomplete_log_fails(board, checked, pattern, replacement, message):
    log, expected = board[1], checked[2]
    checklist = Checklist(expected.cases.module, ExitStack())
    check_board(checklist, expected, re.sub(pattern, replacement, log, count=1))
    outcome = checklist.recorded["board output"]
    assert outcome.outcome == "failed"
    assert re.search(message, outcome.detail)


def test_avr_reports_true_cycles(tmp_path):
    tool("avr-gcc"), tool("simavr")
    plainsvm.generate(random_model(1), tmp_path, "cells", "fixed")
    result = plainsvm.verify(tmp_path, targets=["avr"])
    avr = result.builds[1]
    assert result
    assert (avr.mismatches, avr.cost.unit, avr.cost.ram) == (0, "cycles", 0)
    assert avr.inputs > 100 and avr.runs > 0


@pytest.mark.parametrize(
    ("arithmetic", "n_centres", "message"),
    [("float64", 5, "only 32 bits on AVR"), ("float32", 2500, "cannot hold"), ("float32", 1900, "fit|bytes of flash")],
)
@pytest.mark.usefixtures("quick_verification")
def test_avr_refuses_what_it_cannot_hold(cli, tmp_path, arithmetic, n_centres, message):
    tool("avr-gcc"), tool("simavr")
    centres = random_rows(0, n_rows=n_centres) % 1
    expansion = Expansion(kernel=Kernel(kind="rbf"), centres=centres, coefficients=centres[:, 1:2] - 0.5)
    plainsvm.generate(random_model(1, n_classes=2).replace(expansions=(expansion,)), tmp_path, "cells", arithmetic)
    outcome = cli("verify", tmp_path, "--target", "avr")
    assert outcome.status == 2
    assert re.search(message, outcome.err)


def test_a_file_of_the_users_is_not_replaced(board, tmp_path):
    (tmp_path / "cells_vectors.h").write_text("mine")
    with pytest.raises(plainsvm.InputError, match="was not written by plainsvm"):
        plainsvm.verify(board[0], board_test=tmp_path)
