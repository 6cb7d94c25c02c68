"""Only comments and layout may differ from what is generated, and nothing else runs outside an emulator."""

import shutil
import subprocess

import pytest

import plainsvm
from plainsvm.validation.harness.syntax import c_tokens
from support import random_rows, tool
from support.kinds import KINDS
from support.verifying import checks, verify_quickly

SOURCE = (
    b'#include <stdint.h>\n#define A (1)\nint f(int a, int b)\n{\n    a += b - -1e+5;\n    return a + "/* s"[0];\n}\n'
)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"\n", b"\r\n"),
        (b"#include", b"\xef\xbb\xbf/* \xc2\xa9 What??! C:\\dir\n */ #include"),
        (b"    a +=", b"// it's \\ fine\n\ta\n+="),
        (b"A (1)", b"A/* one\n */ \\\n  ( 1 )"),
        (b"int f(int a, int b)\n{", b"int f (int a,int b) {"),
    ],
)
def test_comments_and_layout_change_nothing_for_a_real_preprocessor_either(old, new):
    def preprocessed(text):
        command = [tool("gcc"), "-E", "-P", "-trigraphs", "-xc", "-"]
        return b"".join(subprocess.run(command, input=text + b"A", capture_output=True, check=True).stdout.split())

    assert old in SOURCE
    assert c_tokens(SOURCE.replace(old, new)) == c_tokens(SOURCE)
    assert preprocessed(SOURCE.replace(old, new)) == preprocessed(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"{\n", b"{ // \\\n"),
        (b"{\n", b"{ // \\ \t\r\n"),
        (b"{\n", b"{ // ??/\n"),
        (b"{\n", b"{ // \r a = 0;\n"),
        (b"{\n", b"{ /* *\\\n/ a = 0; /\\\n* */\n"),
        (b"{\n", b"{ /* *??/\n/ a = 0; /* */\n"),
        (b"{\n", b"{ /* \x1a */\n"),
        (b"{\n", b"{ /*\n"),
        (b"(1)\n", b"(1) "),
        (b"(1)\n", b"(1) /*\n*/"),
        (b"(1)\n", b"(1) \\\n"),
        (b"A (1)", b"A\n(1)"),
        (b"A (1)", b"A(1)"),
        (b"A (1)", b"A\\\n(1)"),
        (b"- -", b"--"),
        (b"+=", b"+ ="),
        (b"1e+5", b"1e +5"),
        (b"<stdint.h>", b"<stdint.h >"),
        (b"<stdint.h>", b"<stdint/**/.h>"),
        (b'"/* s"', b'"/*  s"'),
    ],
)
def test_whatever_a_preprocessor_could_read_otherwise_is_an_edit(old, new):
    assert old in SOURCE
    assert c_tokens(SOURCE.replace(old, new)) != c_tokens(SOURCE)


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    plainsvm.generate(KINDS["rbf"], folder, "cells")
    return folder


@pytest.mark.parametrize("file", ["cells.py", "cells.c", "cells.h"])
def test_an_edited_file_is_not_run_on_this_machine(pristine, tmp_path, file):
    folder, mark = shutil.copytree(pristine, tmp_path / "generated"), tmp_path / "ran"
    in_c = (
        "#if __STDC_HOSTED__\n#include <stdio.h>\n"
        f'__attribute__((constructor)) static void leave_mark(void) {{ fopen("{mark.as_posix()}", "w"); }}\n#endif\n'
    )
    with (folder / file).open("a") as edited:
        edited.write(f"open({str(mark)!r}, 'w')\n" if file.endswith(".py") else in_c)
    result = plainsvm.verify(folder, board_test=tmp_path / "board")
    assert not result
    assert checks(result, "failed")["files as generated"].startswith(file)
    assert {"C on host", "C against Python", "address sanitizer"} <= checks(result, "not run").keys()
    assert not mark.exists()
    assert not (tmp_path / "board").exists()


def test_the_emulator_shows_what_a_line_lost_to_a_comment_does(pristine, tmp_path):
    path = shutil.copytree(pristine, tmp_path / "generated") / "cells.c"
    line = "    result->class_index = class_index;"
    assert line in path.read_text()
    path.write_text(path.read_text().replace(line, f"    // See C:\\notes\\\n{line}"))
    failed = checks(plainsvm.verify(path.parent, random_rows(1)), "failed")
    assert {"files as generated", "classes against the oracle"} <= failed.keys()


def test_comments_layout_and_line_ends_may_change(pristine, tmp_path):
    folder = shutil.copytree(pristine, tmp_path / "generated")
    for name, remark in (("cells.c", "/* Reviewed. */"), ("cells.h", "// Reviewed."), ("cells.py", "# Reviewed.")):
        (folder / name).write_text(f"{remark}\n{(folder / name).read_text()}", newline="\r\n")
    assert verify_quickly(folder)
