"""What was shown about the generated code, and with which tools."""

import re
from collections import defaultdict

from plainsvm.text import counted, percent, sentence, some_of
from plainsvm.validation import formatting
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.report.blocks import Alert, Blocks, Heading, Mono, Note, Strong, Text, table
from plainsvm.validation.verify.result import Cost, SurvivingMutant

MOST_SURVIVORS = 25
MOST_LINES_NAMED = 120


def fidelity(evidence: Evidence) -> Blocks:
    code, found = evidence.code, evidence.verification.fidelity
    yield Text(
        f"The code rounds, and the model is exact. The bound is derived from the code's own operations and holds for "
        f"every accepted input{', once it is aligned' * evidence.model.aligns}. The errors seen are against an "
        "independent implementation of the model in higher precision, which shares no code with the generator."
    )
    rows: list[tuple[str, str]] = [
        ("Proven bound on the error of any score", f"{code.bound:.3g}"),
        ("The same, within the usual range of the inputs", f"{code.usual_bound:.3g}"),
    ]
    if found is None:
        rows.append(("Largest error seen", Strong("not run")))
    else:
        rows += [
            (f"Largest error seen, on {counted(found.inputs, 'input')}", f"{found.largest_error:.3g}"),
            ("Largest error as a share of its bound", percent(found.largest_share_of_bound, 1)),
            ("Test rows whose class is certain to be the exact model's", f"{found.rows_certain:,} of {found.rows:,}"),
            (
                "Test rows whose class or status differs from the exact model's",
                f"{found.rows_relabelled:,} of {found.rows:,}",
            ),
        ]
        if found.largest_probability_error is not None:
            rows.append(("Largest error seen in a probability", f"{found.largest_probability_error:.3g}"))
    yield from table((f"{evidence.arithmetic} code against the exact model", ""), rows, "lr")


def verification(evidence: Evidence) -> Blocks:
    result = evidence.verification
    if not result.passed:
        yield Text("Section 1 says which of these steps failed, and which were not run.", "The verification FAILED.")
    yield Text(
        f"The verification compiles the C and runs it on {result.inputs.made:,} inputs made at decision boundaries, "
        f"ties and the ends of the range, invalid ones too, and on the {result.inputs.rows:,} test rows. On the host "
        "it compares the C, bit for bit, with the generated Python on the synthetic inputs (of a large model, the most "
        f"telling) and {result.inputs.rows_in_python:,} rows. It compares each emulated target with the host on the "
        "number of inputs shown. Nothing is claimed for any other compiler or flags."
    )
    yield from table(
        ("target", "compiler", "command", "inputs", "mismatches"),
        (
            (build.target, build.compiler, Mono(build.command), build.inputs, _mismatches(build.mismatches))
            for build in result.builds
        ),
        "lllr",
    )
    if costs := [(build.target, build.cost) for build in result.builds if build.cost]:
        yield Heading("Size and effort of getting a class")
        yield from table(
            ("target", "counted in", "mean", "worst", "flash bytes", "RAM bytes", "stack bytes", "inputs"),
            ((t, c.unit, round(c.mean), c.worst, c.flash, c.ram, c.stack, c.measured_inputs) for t, c in costs),
            "llr",
        )
        yield from _beyond_a_class(costs)
    yield Heading("Branch coverage")
    if coverage := result.coverage:
        yield Text(
            f"On the host, the tests took {coverage.covered:,} of the {coverage.branches:,} branches of the C; "
            f"{coverage.only_under_faults:,} of those are taken only when a fault is seeded."
        )
        yield from table(("not taken",), ((Mono(branch),) for branch in coverage.missed))
    else:
        yield Text("Not run.")
    yield from _faults(evidence)


def _beyond_a_class(costs: list[tuple[str, Cost]]) -> Blocks:
    further = ((target, part, size) for target, cost in costs for part, size in cost.further_flash.items())
    yield from table(("target", "optional part", "further flash bytes"), further, "llr")
    for target, cost in costs:
        yield Text(cost.standing, f"On {target}:")
        if quick := cost.shortcut:
            yield Text(
                f"Through classify, which first looks the class up in a table: {quick.mean:,.0f} {cost.unit} on "
                f"average, in {quick.flash:,} bytes of flash with predict. The most seen were {quick.worst:,}, and "
                f"{quick.stack:,} bytes of stack. Its time depends on the input.",
                f"On {target}:",
            )
        if run := cost.run:
            yield Text(
                f"The figures cover aligning the shortest run, of {run.rows:,} rows: {run.begin:,} {cost.unit} shared "
                f"among its rows, {run.state_bytes:,} bytes of state and a buffer of {run.row_bytes:,} bytes a row. A "
                "longer run needs a longer buffer.",
                f"On {target}:",
            )
    yield Note(
        "Flash is all that is needed to get a class, linked alone with the compiler's routines. The bounds follow from "
        "the machine code of that image, and leave out interrupts. An emulator does not time hardware."
    )


def _fault(change: str) -> str:
    """The expression, and under it what was put in place of its operator."""
    return Mono(re.sub(r"^(\S+) made (\S+) in (.*)", r"\3\nwith \2 in place of \1", change, flags=re.DOTALL))


def _why_survived(fault: SurvivingMutant) -> str:
    unmet = "it acts only at an exact tie; the check of comparisons finds it"
    return Strong("open") if fault.is_open else fault.equivalent or unmet


def _mismatches(count: int | None) -> str:
    return Strong("not run") if count is None else Alert(f"{count:,}") if count else "0"


def _faults(evidence: Evidence) -> Blocks:
    yield Heading("Seeded faults")
    if not (faults := evidence.verification.faults):
        yield Text("Not run.")
        return
    yield Text("To show that the verification can fail, faults were put into the C one at a time.")
    rows = ((kind, count, faults.caught.get(kind, 0)) for kind, count in faults.seeded.items())
    yield from table(("kind of fault", "seeded", "caught"), rows, "lr")
    if faults.silent:
        open_ones = (
            f"For {len(faults.open):,}, marked open, no reason is known why they cannot change a result: they changed "
            "none on any input that was tried, which does not prove that they never could."
        )
        reasoned = "Each cannot change a result, or acts only at an exact tie."
        yield Text(f"Not caught: {len(faults.silent):,}. {open_ones if faults.open else reasoned}")
        shown = faults.silent[:MOST_SURVIVORS]
        silent = ((Mono(f.place), _fault(f.change), _why_survived(f), f.tried) for f in shown)
        yield from table(("place", "change", "why it changed nothing", "inputs"), silent, "lllr")
        yield Note("The last column counts the inputs on which the fault could act.")
        if len(shown) < len(faults.silent):
            yield Note(f"The first {len(shown)}. evidence.json has them all.")


def static_analysis(evidence: Evidence) -> Blocks:
    def listed(counts: dict[str, int]) -> str:
        return "; ".join(f"{kind} {count:,}" for kind, count in counts.items()) + "."

    yield Heading("Operations")
    written = evidence.verification.operations
    yield Text(listed(written) if written else "not run.", "Written in the C, as found by parsing it:")
    yield Text(listed(evidence.code.operations), "Made by one prediction, at most:")
    yield Note("An exponential is itself made of additions, multiplications and a table, and these are counted too.")
    yield from _proof(evidence)
    misra = evidence.misra
    yield Heading("MISRA C:2012")
    yield Text(sentence(misra.detail), sentence(formatting.outcome(misra.outcome)))
    yield from table(
        ("violated rule", "category", "place", "finding"),
        ((Alert(found.rule), found.category, Mono(found.place), found.reason) for found in misra.violations),
    )
    lines: dict[tuple[str, str, str, str], list[str]] = defaultdict(list)
    for found in misra.deviations:
        file, _, line = found.place.rpartition(":")
        lines[found.rule, found.category, found.reason, file].append(line)
    for (rule, category, reason, file), at in lines.items():
        where = f"In {file}, {'line' if len(at) == 1 else 'lines'} {some_of(at, MOST_LINES_NAMED)}."
        yield Text(f"{reason} {where}", f"Deviation from rule {rule} ({category}):")
    if misra.outcome != "not run":
        yield Note("A tool checks only some of the guidelines. Each deviation needs the manufacturer's approval.")


def _proof(evidence: Evidence) -> Blocks:
    yield Heading("Proof against undefined behaviour")
    check = next((check for check in evidence.verification.checks if check.name == "proof"), None)
    yield Text(sentence(check.detail), sentence(formatting.outcome(check.outcome))) if check else Text("Not run.")
    if proof := evidence.verification.proof:
        yield from table(("open",), ((Mono(alarm),) for alarm in proof.open))
    yield Note(
        "'sh proof/prove.sh' repeats the analysis without plainsvm. It is for a little-endian machine with a 32-bit "
        "int. Two arguments are made by hand in its harness: that a sum over a run has at most one term for each row, "
        "and that a number and its negative have the same square modulo 2^32, which is the one wrap that the C intends."
    )


def third_parties(evidence: Evidence) -> Blocks:
    def needs(symbols: tuple[str, ...] | None) -> str:
        return Strong("not examined") if symbols is None else Mono(some_of(symbols, 40)) if symbols else "none"

    yield Heading("Linked into the firmware")
    yield Text(
        f"{evidence.name}.c holds no third-party code and calls no library. A compiler may add routines of its own "
        "runtime, such as floating point in software. These were found in the object files:"
    )
    rows = ((build.target, build.compiler, needs(build.undefined_symbols)) for build in evidence.verification.builds)
    yield from table(("target", "compiler", "routines needed"), rows)
    yield Heading("Tools")
    yield from table(("tool", "version", "used for"), ((tool.name, tool.version, tool.use) for tool in evidence.tools))
    yield Note(
        "Apart from those routines, no tool is part of the firmware. sbom.cdx.json has the same in CycloneDX 1.6."
    )
