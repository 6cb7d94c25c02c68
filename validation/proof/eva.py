"""Runs Eva on a module, and reads what it found. Whatever it did not settle is open."""

import csv
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from plainsvm.model import Value
from plainsvm.text import counted
from plainsvm.validation.harness.module import Module
from plainsvm.validation.proof.harness import COMMENT_OR_STRING, FRAMA_C, PROPERTIES, write_harness
from plainsvm.validation.proof.sums import row_functions
from plainsvm.validation.targets.processes import RunFailed, execute, workspace

SECONDS = 900.0

_DEFINITION = re.compile(r"\b(\w+)\s*\([^(){};]*\)\s*\{")
_SPLIT = re.compile(r"/\*@ dynamic_split [\w >=]+; \*/")
"""The one annotation that the generator writes. It keeps cases apart, and assumes nothing."""
_MESSAGE = re.compile(r"^\[(?!eva:alarm)[^\]]+\] (.*(?:Warning|Error|Failure):.*(?:\n  .*)*)", re.MULTILINE)
_BUILT_IN = "__fc_builtin.h"
"""Frama-C's own functions that give any value. Their contracts define them."""
_HARMLESS = "partitioning parameter cannot be evaluated"
"""Said of a split once its loop has ended."""


class Proof(Value):
    tool: str
    command: str
    """To be run in the pack, which holds the harness."""
    functions: int = 0
    """Those of the module that the analysis reached."""
    assertions: int = 0
    """Those that it found valid."""
    open: tuple[str, ...]
    """Each alarm, unproven assertion and unreached function, or why the analysis did not end. None in a proof."""

    def __str__(self) -> str:
        if self.open:
            return f"{len(self.open):,} open, such as {self.open[0]}"
        functions, assertions = counted(self.functions, "function"), counted(self.assertions, "assertion")
        return (
            f"{self.tool} finds no integer overflow, wrap, bad index or other undefined behaviour in {functions}, for "
            f"any input, and confirms {assertions}; that is for a 32-bit int, and given the arguments in its harness"
        )


def is_installed() -> bool:
    return shutil.which(FRAMA_C) is not None


def prove(module: Module, seconds: float = SECONDS) -> Proof:
    """Analyses the module's C as it is given, which is never run. Frama-C must be installed."""
    harness = write_harness(module)
    version = execute([FRAMA_C, "-version"], seconds=60).stdout.decode(errors="replace").split(" ")[0].strip()
    proof = Proof(tool=f"Frama-C {version}", command=shlex.join(harness.command()), open=())
    sources = {path: content.decode(errors="replace") for path, content in module.c_files.items()}
    if annotated := [path for path, text in sources.items() if _has_own_annotations(text)]:
        return proof.replace(open=(f"{annotated[0]} has a comment that starts with @, which Eva would believe",))
    with workspace({**module.c_files, harness.path: harness.text}) as folder:
        try:
            finished = execute(harness.command(folder), seconds)
        except RunFailed as error:
            return proof.replace(open=(f"the analysis was stopped: {error}",))
        log = (finished.stdout + finished.stderr).decode(errors="replace")
        log = re.sub(rf"\S*{re.escape(folder.name)}/", "", log)
        messages = [" ".join(message.split())[:300] for message in _MESSAGE.findall(log) if _HARMLESS not in message]
        if finished.returncode or not (folder / PROPERTIES).exists():
            return proof.replace(open=(f"the analysis stopped early: {' '.join(log.split()[-40:])}",))
        properties = [row for row in _read_properties(folder / PROPERTIES) if row["file"] != _BUILT_IN]

    defined = [name for text in sources.values() for name in _functions(module.name, text)]
    reached = set(re.findall(r"^  (\w+): \d+ stmts out of", log, re.MULTILINE))
    unsettled = [*_unproven(properties), *messages]
    unsettled += [f"the analysis did not reach {name}" for name in defined if name not in reached]
    source = f"{module.name}.c"
    if _uses_of_sums(module, sources[source]) != _uses_of_sums(module, module.generated_files[source].decode()):
        unsettled.append("the sums over a run are not used as in generated code, for which the harness bounds them")
    if not any(row["function"] == "main" and row["status"] != "Dead" for row in properties):
        unsettled.append("the analysis did not reach the end of the harness")
    if not unsettled and not re.search(r"^ +0 alarms generated", log, re.MULTILINE):
        unsettled.append("the analysis does not say that it raised no alarm")
    valid = [row for row in properties if row["status"] == "Valid" and "Frama_C" not in row["property kind"]]
    return proof.replace(
        functions=len(reached.intersection(defined)), assertions=len(valid), open=tuple(dict.fromkeys(unsettled))
    )


def _has_own_annotations(text: str) -> bool:
    found = COMMENT_OR_STRING.findall(text)
    return any(remark.startswith(("/*@", "//@")) and not _SPLIT.fullmatch(remark) for remark in found)


def _uses_of_sums(module: Module, text: str) -> list[str]:
    """The statements that name one, whatever their layout."""
    names = [declared.name for row in row_functions(module.program) for _, declared in row.sums]
    statements = re.split(r"[;{}]", "".join(COMMENT_OR_STRING.sub("", text).split()))
    return [statement for statement in statements if any(name in statement for name in names)]


def _functions(prefix: str, text: str) -> list[str]:
    """All that the text defines, also where the preprocessor would leave them out."""
    return [name for name in _DEFINITION.findall(COMMENT_OR_STRING.sub(" ", text)) if name.startswith(f"{prefix}_")]


def _read_properties(path: Path) -> list[dict[str, str]]:
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""))


def _unproven(properties: list[dict[str, str]]) -> Iterator[str]:
    """The module's own alarms come first. What is dead, or valid but for another property, has its cause listed."""
    for row in sorted(properties, key=lambda row: row["file"].endswith("_proof.c")):
        if row["status"] not in ("Valid", "Dead", "Partially proven", "") and row["line"].isdigit():
            place = f"{row['file']}:{row['line']}, in {row['function']}"
            yield f"{place}: {row['property kind'].replace('_', ' ')}, {row['status'].lower()}: {row['property']}"
