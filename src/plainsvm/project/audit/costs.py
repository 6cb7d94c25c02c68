"""Flash, RAM, stack and instructions, measured again."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.build import build
from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.project import pack
from plainsvm.project.acceptance import judge_costs
from plainsvm.project.audit.differences import check_of, first_difference
from plainsvm.project.audit.opened import OpenedPack
from plainsvm.project.audit.stored_code import vector_rows
from plainsvm.validation.harness.footprint import Compiled
from plainsvm.validation.harness.interface import StoredCode
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.runners import instruction_limit
from plainsvm.validation.synthetic.inputs import ordinary_rows
from plainsvm.validation.targets.catalogue import target_named
from plainsvm.validation.targets.compilers import Compiler, compiler_for
from plainsvm.validation.targets.measuring import Measurement, measure_objects
from plainsvm.validation.verify.checks.chips import OPTIONAL_PARTS, as_cost
from plainsvm.validation.verify.result import Build, Check, Cost, ShortcutCost

BELOW, ABOVE = 0.05, 0.25
"""Time depends on the inputs. Measured on others than the build's, the pack's figure may be so much less, or more."""
OTHER_COMPILER = 0.3
"""By so much any figure may differ under another version of the compiler."""
MEASURED_WORK, MEASURED_ROWS = 1e7, (4, 500)


def measure_again(opened: OpenedPack, code: StoredCode, targets: Sequence[str], test: Dataset | None) -> Check:
    """Of C that was not regenerated."""
    count = int(np.clip(MEASURED_WORK / code.operations, *MEASURED_ROWS))
    rng, (least, most) = np.random.default_rng(0), code.limits
    if test:
        ordinary = code.encode(rng.permutation(test.x))
    else:
        ordinary = code.nearest_input(ordinary_rows(code.model, count, rng))
    ordinary, demanding = (
        rows[((least <= rows) & (rows <= most)).all(axis=1)][:count] for rows in (ordinary, vector_rows(opened, code))
    )
    builds, rows = [], np.concatenate([ordinary, demanding])
    for target in targets:
        compiler = compiler_for(target_named(target))
        try:
            cost = _cost(opened, code, compiler, rows, len(ordinary) or None)
        except InputError:
            if opened.project.code.cc:  # the model may need the larger AVR that only the project's command selects
                continue
            raise
        builds.append(Build(target=target, compiler=compiler.version, command=compiler.command, cost=cost))
    return compare_builds(opened, builds, same_rows=False)


def _cost(opened: OpenedPack, code: StoredCode, compiler: Compiler, rows: NDArray[Any], n_ordinary: int | None) -> Cost:
    source = code.folder / f"{code.name}-{compiler.target.name}.c"
    source.write_bytes(opened.read(f"{code.name}.c"))
    objects, model = [compiler.compile(source)], code.model
    result_bytes, limit = 8 * (2 + model.n_scores + len(model.classes)), instruction_limit(code.operations)

    def measure(function: str, bounded: bool) -> Measurement:
        return measure_objects(compiler, objects, function, rows, result_bytes, limit=limit, bounded=bounded)

    if opened.evidence.version == 1:  # it recorded and judged the most that was seen
        if model.alignment:
            opened.left_out.append("the costs of aligning a run, which 0.1.0 left out of its figures and criteria")
        return as_cost(measure(code.classifier, bounded=False), n_ordinary)
    # Today's Module gives only names and the sizes of buffers. What is linked and called is the pack's own code.
    compiled = Compiled(Module(build(model, opened.evidence.arithmetic), code.name, {}), compiler, objects[0])
    measured = compiled.measure(rows, bounded=True) if model.alignment else measure(code.classifier, bounded=True)
    parts = {part: functions for part, functions in OPTIONAL_PARTS.items() if code.functions.issuperset(functions)}
    further = {part: compiled.flash(*functions) - measured.flash for part, functions in parts.items()}
    cost = as_cost(measured, n_ordinary).replace(further_flash=further)
    if "classify" not in code.functions:
        return cost
    opened.left_out.append("the shortcut's time and stack")
    quick = measure(f"{code.name}_classify", bounded=False)
    mean = float(quick.instructions[:n_ordinary].mean())
    return cost.replace(shortcut=ShortcutCost(flash=quick.flash, stack=quick.stack, mean=mean, worst=quick.worst))


def compare_builds(opened: OpenedPack, builds: Sequence[Build], same_rows: bool) -> Check:
    """`same_rows`: they were measured as the pack's were, on its test rows."""
    measured = {each.target: each for each in builds}
    faults: list[str] = []
    compared = []
    for recorded in opened.evidence.verification.builds[1:]:
        found = measured.get(recorded.target)
        same_compiler = found and (found.compiler, found.command) == (recorded.compiler, recorded.command)
        if not (found and found.cost and recorded.cost) or (opened.project.code.cc and not same_compiler):
            opened.left_out.append(f"the costs on {recorded.target}, which need the build's compiler")
            continue
        compared.append(recorded.target)
        if same_compiler and same_rows and opened.built_alike("numpy"):
            faults += filter(None, [first_difference(found, recorded, f"the build for {recorded.target}")])
            continue
        slack = 0 if same_compiler else OTHER_COMPILER
        faults += (f"{fault} on {recorded.target}" for fault in _beyond(found.cost, recorded.cost, slack))
        if same_compiler:
            faults += _missed_limits(opened, recorded.target, found.cost)
        opened.left_out.append(
            f"instruction counts more closely than {BELOW:.0%} below and {ABOVE:.0%} above"
            if same_compiler
            else f"the costs more closely than {OTHER_COMPILER:.0%}, which needs {recorded.compiler}"
        )
    if not compared and opened.project.code.microcontrollers:
        return Check(name="costs", outcome="not run", detail="an audit never runs the project's compiler command")
    fine = (
        f"flash, RAM, stack and time on {', '.join(compared)}" if compared else "the project names no microcontroller"
    )
    return check_of("costs", [f"{pack.EVIDENCE}: {fault}" for fault in faults], fine)


def _beyond(found: Cost, recorded: Cost, slack: float) -> Iterator[str]:
    """Floating point in software takes a few more words of stack on some inputs."""
    ranges = {
        "flash": (found.flash, found.flash),
        "ram": (found.ram, found.ram),
        "stack": (found.stack, found.stack + 32),
        "worst": ((1 - BELOW) * found.worst, (1 + ABOVE) * found.worst),
        "mean": ((1 - ABOVE) * found.mean, recorded.worst),
    }
    for key in ("stack", "worst"):
        if getattr(found, f"{key}_seen") is not None:  # a bound does not depend on the inputs
            ranges[key] = (getattr(found, key), getattr(found, key))
        elif getattr(recorded, f"{key}_seen") is not None and not slack:
            yield f"{key} is given as a bound, and none is found"
    for key, (least, most) in ranges.items():
        if not (1 - slack) * least <= getattr(recorded, key) <= (1 + slack) * most:
            yield f"{key} is {getattr(recorded, key):,g}, and is measured as {getattr(found, key):,g}"
    here, there = _further_bytes(found), _further_bytes(recorded)
    for part in here if found.further_flash else ():  # 0.1.0 recorded none
        if not abs(there.get(part, np.nan) - here[part]) <= slack * max(here[part], found.flash):
            yield f"{part} is {there.get(part, 0):,} bytes, and is measured as {here[part]:,}"


def _further_bytes(cost: Cost) -> dict[str, int]:
    sizes = {f"the flash for the {part}": size for part, size in cost.further_flash.items()}
    sizes |= {"the flash with the shortcut": cost.shortcut.flash} if cost.shortcut else {}
    return sizes | ({"a run's state": cost.run.state_bytes, "a run's row": cost.run.row_bytes} if cost.run else {})


def _missed_limits(opened: OpenedPack, target: str, cost: Cost) -> Iterator[str]:
    """No tolerance lets a limit pass that the code misses here."""
    limits, evidence = opened.project.criteria, opened.evidence
    on_costs = judge_costs(limits, {target: cost})
    if evidence.verdict == "PASS":
        yield from (f"{c.name} is {c.observed:,g} here, over its limit" for c in on_costs if c.outcome == "failed")
