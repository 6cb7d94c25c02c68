"""MISRA C:2012 by cppcheck's add-on: violations, and a deviation record for each advisory finding.

The reasons are those that the C itself states. An advisory finding of any other rule fails the check.
"""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from plainsvm.codegen.backends.deviations import DEVIATIONS
from plainsvm.model import Value
from plainsvm.text import counted
from plainsvm.validation.targets.processes import complaint, execute, workspace

Category = Literal["mandatory", "required", "advisory", "cppcheck"]
"""cppcheck: a finding of cppcheck itself, to which the add-on leaves rules such as 1.3, 2.2, 9.1 and 14.3."""

MAX_TABLE = 1_500
"""Longer tables are checked without their numbers: the add-on's time grows with the square of a table's length."""
_SECONDS = 600
_FLAGS = ("--quiet", "--xml", "--addon=misra", "--enable=style", "--std=c99", "--platform=unix32", "-D__GNUC__")
_PREFIX = "misra-c2012-"
_SYNONYMS = {"constParameter": _PREFIX + "8.13", "constParameterPointer": _PREFIX + "8.13"}

_CANARY, _CANARY_RULE = "static int plainsvm_canary = 010;", "7.1"
"""cppcheck can skip a file, or the add-on, without an error. It has not if it objects to this added last line."""

_MANDATORY = "9.1 9.7 12.5 13.6 17.3 17.4 17.6 17.9 18.10 19.1 21.13 21.18 21.19 21.20 22.2 22.4 22.5 22.6"
_ADVISORY = """1.2 2.3 2.4 2.5 2.6 2.7 2.8 4.2 5.9 8.7 8.9 8.11 8.13 8.16 8.17 10.5 11.4 11.5 12.1 12.3 12.4 13.3 13.4
15.1 15.4 15.5 17.8 17.11 17.12 18.4 18.5 19.2 20.1 20.5 20.10"""


class MisraFinding(Value):
    rule: str
    category: Category
    place: str
    code: str
    reason: str
    """For a deviation, why it is safe; for a violation, what is known of it."""


class Misra(Value):
    outcome: Literal["passed", "failed", "not run"]
    detail: str
    tool: str = ""
    deviations: tuple[MisraFinding, ...] = ()
    violations: tuple[MisraFinding, ...] = ()


def check_misra(sources: Mapping[str, str]) -> Misra:
    """Checks the .c and .h files among these that lie in no sub-folder, as gcc sees them for a 32-bit target."""
    if not shutil.which("cppcheck"):
        return Misra(outcome="not run", detail="cppcheck is not installed.")
    files = {path: text for path, text in sources.items() if re.fullmatch(r"\w+\.[ch]", path)}
    units = {path: _without_long_tables(text) for path, text in files.items() if path.endswith(".c")}
    with workspace(files | {path: f"{text}\n{_CANARY}\n" for path, (text, _) in units.items()}) as folder:
        finished = execute(["cppcheck", *_FLAGS, *map(folder.joinpath, units)], _SECONDS)
        try:
            results = ElementTree.fromstring(finished.stderr)
        except ElementTree.ParseError:
            said = finished.stdout.decode(errors="replace").strip()[:300] or complaint(finished, folder)
            return Misra(outcome="not run", detail=f"cppcheck did not work: {said}")
    tool = f"Cppcheck {results.findall('cppcheck')[0].get('version')}"
    lines = {path: text.split("\n") for path, text in files.items()}
    findings = [_finding(error, lines) for error in results.iter("error")]
    analysed = sum(finding.code == _CANARY and finding.rule == _CANARY_RULE for finding in findings)
    findings = sorted((finding for finding in dict.fromkeys(findings) if finding.code != _CANARY), key=_order)
    if analysed < len(units):
        said = next((f": {finding.reason}" for finding in findings if finding.category == "cppcheck"), ".")
        return Misra(
            outcome="not run", detail=f"{tool} did not analyse the code with its MISRA add-on{said}", tool=tool
        )

    deviations = tuple(finding for finding in findings if finding.rule in DEVIATIONS)
    violations = tuple(finding for finding in findings if finding.rule not in DEVIATIONS)
    detail = (
        f"{tool} with its MISRA C:2012 add-on found {counted(len(violations), 'violation')}"
        f"{'' if violations else ' of a mandatory or required rule'}, "
        f"and made {counted(len(deviations), 'advisory finding')} with a deviation record."
    )
    if emptied := sum(count for _, count in units.values()):
        detail += f" It was not shown the numbers in {counted(emptied, 'table')} of over {MAX_TABLE:,} entries."
    outcome: Literal["passed", "failed"] = "failed" if violations else "passed"
    return Misra(outcome=outcome, detail=detail, tool=tool, deviations=deviations, violations=violations)


def _without_long_tables(text: str) -> tuple[str, int]:
    """Each keeps its declaration, and every line its number. Also gives how many were emptied."""
    pieces = re.split(r"( = \{\n[-+\w.,{} \n]*\n\})(?=;)", text)
    long = [index for index in range(1, len(pieces), 2) if len(re.findall(r"\w[,}]", pieces[index])) > MAX_TABLE]
    for index in long:
        pieces[index] = "\n" * pieces[index].count("\n")
    return "".join(pieces), len(long)


def _finding(error: ElementTree.Element, lines: Mapping[str, list[str]]) -> MisraFinding:
    name, location = _SYNONYMS.get(error.attrib["id"], error.attrib["id"]), error.find("location")
    file, line = ("", 0) if location is None else (Path(location.attrib["file"]).name, int(location.attrib["line"]))
    code = [*lines[file], _CANARY][line - 1].strip() if file in lines and line else ""
    rule = name.removeprefix(_PREFIX)
    category: Category
    if rule == name:
        category, reason = "cppcheck", error.attrib["msg"]
    elif rule in _ADVISORY.split():
        category, reason = "advisory", DEVIATIONS.get(rule, "plainsvm has no deviation record for this rule.")
    else:
        category, reason = "mandatory" if rule in _MANDATORY.split() else "required", "No deviation is allowed."
    return MisraFinding(rule=rule, category=category, place=f"{file}:{line}", code=code, reason=reason)


def _order(finding: MisraFinding) -> list[str]:
    """By rule and then place, with numbers in the order of their values."""
    return [piece.zfill(9) for piece in re.split(r"[.:]", f"{finding.rule}:{finding.place}")]
