"""The verdict, for a reader who is no programmer; what it is a verdict on; and what it leaves open."""

from itertools import accumulate

from plainsvm.text import counted, sentence, some_of
from plainsvm.validation import formatting
from plainsvm.validation.evidence import INDEPENDENCE, Evidence
from plainsvm.validation.metrics.criteria import Criterion
from plainsvm.validation.proof import claims
from plainsvm.validation.report.blocks import (
    NOT_PROVIDED,
    Alert,
    Banner,
    Blocks,
    Heading,
    Mono,
    Note,
    Signatures,
    Strong,
    Text,
    marked,
    table,
)
from plainsvm.validation.report.performance import headline
from plainsvm.validation.report.terms import explained

LINES_OF_CRITERIA, CHARACTERS_IN_A_LINE = 7, 46
"""What fits on the first page."""
ATTESTED = {
    "Prepared by": "The project file names the intended data, and its criteria were set before any test result.",
    "Reviewed by": "I have read the report, what page 1 leaves in doubt or open included, and the audit passes.",
    "Approved by": "The criteria suit the intended use, and I accept the result for the files with these hashes.",
}


def first_page(evidence: Evidence) -> Blocks:
    yield Banner(evidence.verdict, " ".join(reasons(evidence)))
    yield from table((), _summary(evidence))
    yield from table(claims.COLUMNS, map(_claim, claims.claims_of(evidence.verification)))
    yield Heading("Acceptance criteria")
    if not evidence.criteria:
        yield Text(sentence(NOT_PROVIDED))
    shown = _first_criteria(evidence)
    some = f"Shown: {len(shown)} of {len(evidence.criteria)} criteria, any unmet or in doubt first. Section 1 has all."
    yield from _criteria(shown, evidence.criteria, some * (len(shown) < len(evidence.criteria)))
    yield Note(
        f"{explained('run', 'recall', 'slope', 'bias')} Section 16 explains the other terms. This report is no "
        "approval, and no claim of compliance with a standard or of clinical validity. Section 14 lists what remains."
    )


def _claim(cells: tuple[str, str, str]) -> tuple[str, str, str]:
    text, standing, by = cells
    return text, Alert(standing) if standing == claims.NOT_SHOWN else standing, by


def _criteria(criteria: list[Criterion], every: list[Criterion], note: str = "") -> Blocks:
    def cells(criterion: Criterion) -> list[str]:
        *start, bounds, outcome = marked(formatting.criterion_cells(criterion))
        return [*start, Strong(bounds) if criterion.is_in_doubt else bounds, outcome]

    yield from table(formatting.CRITERION_COLUMNS, map(cells, criteria), "llr")
    on_interval = "Where a limit is on the interval, all of that must meet it." * any(c.on_interval for c in criteria)
    in_doubt = formatting.IN_DOUBT_NOTE * any(criterion.is_in_doubt for criterion in every)
    if notes := " ".join(filter(None, (in_doubt, on_interval, note))):
        yield Note(notes)


def _first_criteria(evidence: Evidence) -> list[Criterion]:
    unmet_first = sorted(evidence.criteria, key=lambda c: (c.outcome == "passed", not c.is_in_doubt))
    lines = accumulate(1 + (len(c.name) > CHARACTERS_IN_A_LINE or bool(c.allowable)) for c in unmet_first)
    return unmet_first[: sum(total <= LINES_OF_CRITERIA for total in lines)]


def reasons(evidence: Evidence) -> list[str]:
    criteria, said = evidence.criteria, []
    failed = [c.name for c in criteria if c.outcome == "failed"]
    unmeasured = [c.name for c in criteria if c.outcome == "not run"]
    if failed:
        which = f"{len(failed)} of {len(criteria)} acceptance criteria" if criteria[1:] else "The acceptance criterion"
        said.append(f"{which} {'are' if failed[1:] else 'is'} not met: {some_of(failed, 3)}.")
    if unmeasured:
        said.append(f"Criteria that could not be measured, and so are not met: {some_of(unmeasured, 3)}.")
    if not criteria:
        said.append("The project states no acceptance criteria, so the classifier's performance is not judged.")
    elif not said:
        few = {1: "The acceptance criterion is met.", 2: "Both acceptance criteria are met."}
        said.append(few.get(len(criteria), f"All {len(criteria)} acceptance criteria are met."))
    if in_doubt := sum(criterion.is_in_doubt for criterion in criteria):
        said.append(f"The 95% interval crosses the limit in {in_doubt:,} of {len(criteria):,}.")
    if worse := headline.clearly_worse(evidence):
        said.append(f"Clearly lower than the previous model's: {some_of([figure.name for figure in worse], 3)}.")
        said += ["No criterion limits that loss."] * (not headline.has_margins(evidence))
    broken = [check.name for check in evidence.checks if check.outcome == "failed"]
    if INDEPENDENCE in broken:
        said.append("The test data overlaps the training data, so the figures may be too good.")
        broken.remove(INDEPENDENCE)
    if broken:
        said.append(f"Checks of the code that failed: {some_of(broken, 4)}.")
    if evidence.verification.passed:
        fidelity = evidence.verification.fidelity
        refused = fidelity.rows_between_counts if fidelity else 0
        but = f", but gives no class to {counted(refused, 'test row')} with a value between two steps" * bool(refused)
        said.append(f"On every input that was tried, the generated code agrees with the model to within rounding{but}.")
    else:
        said.append("The generated code is not verified.")
    return said


def _summary(evidence: Evidence) -> list[tuple[str, str]]:
    statements, model = evidence.statements, evidence.model
    independence = next(check for check in evidence.checks if check.name == INDEPENDENCE)
    emphasis = {"failed": Alert, "passed": str}.get(independence.outcome, Strong)
    overlap = sentence(f"{'not checked: ' * (independence.outcome == 'not run')}{independence.detail}")
    open_checks = [f"{c.name} ({c.outcome})" for c in evidence.checks if c.outcome in ("not run", "incomplete")]
    notes = f"plainsvm gave {counted(len(evidence.notes), 'note')} during the build; see section 1."
    product = "; ".join(filter(None, (statements.product, statements.manufacturer))) or NOT_PROVIDED
    task = f"rows of {counted(len(model.features), 'measurement')} into {len(model.classes)} classes."
    if length := model.settings.get("window"):
        channels = counted(len(model.features), "channel")
        task = f"windows of {length} samples of {channels} into {len(model.classes)} classes. A row here is one window."
    shown = _first_criteria(evidence)
    in_doubt = [c.name for c in evidence.criteria if c.is_in_doubt and c not in shown]
    return [
        ("Product", f"{product.removesuffix('.')}. The classifier sorts {task}"),
        ("Data", simulation(evidence)),
        *headline.figures(evidence),
        *[("Also in doubt †", Strong(f"{some_of(in_doubt, 20)}."))] * bool(in_doubt),
        ("Overlap of data", emphasis(overlap)),
        ("Code run on", _targets(evidence)),
        ("Checks left open", Strong(sentence(some_of(open_checks, 5))) if open_checks else "None."),
        ("Rows in this pack", rows_in_pack(evidence)),
        *[("Notes", Strong(notes))] * bool(evidence.notes),
    ]


def simulation(evidence: Evidence) -> str:
    if evidence.data.simulated:
        return Strong("SIMULATED. The figures say nothing about any real instrument or population.")
    return (
        f"Whether the data is measured or simulated: {NOT_PROVIDED}."
        if evidence.data.simulated is None
        else "The data is measured, as the project states."
    )


def _targets(evidence: Evidence) -> str:
    ran = [build.target for build in evidence.verification.builds if build.inputs]
    names = ["the computer that built this pack" if target == "host" else f"an emulated {target}" for target in ran]
    return sentence("; ".join(names)) + " No real hardware was tested." if names else Alert("Nothing.")


def rows_in_pack(evidence: Evidence) -> str:
    count = evidence.model.training_rows
    if evidence.data.included:
        return Strong("The data files themselves are in the pack, as the project asks.")
    if count is None and evidence.model.provenance.compaction:
        return Strong(
            "The model file says that its centres were learned. Whether one is a training row was not checked."
        )
    if count is None:
        return Strong(
            "The model was made elsewhere. Its support vectors or other centres, which the code holds too, must be "
            "taken for rows of its training data. The pack has no other row."
        )
    if count:
        return Strong(
            f"The model and its code hold {counted(count, 'row')} of the training data. The pack has no other row."
        )
    return "None. Test vectors and the worked example are made up, and the plots are binned."


def identity(evidence: Evidence) -> Blocks:
    yield Text(" ".join(reasons(evidence)), f"{evidence.verdict}.")
    if len(_first_criteria(evidence)) < len(evidence.criteria):
        yield Heading("Acceptance criteria")
        yield from _criteria(evidence.criteria, evidence.criteria)
    yield Heading("Checks")
    yield from table(
        ("check", "result", "detail"),
        ((check.name, *marked([formatting.outcome(check.outcome)]), check.detail) for check in evidence.checks),
    )
    if evidence.notes:
        yield Heading("Notes that plainsvm gave during the build")
        yield from (Text(note, f"{number}.") for number, note in enumerate(evidence.notes, 1))
    yield Heading("Identity")
    seeds = "; ".join(f"{seed} for {use}" for use, seed in evidence.seeds.items())
    yield Text(f"Built on {evidence.date} by plainsvm {evidence.generator}, on {evidence.platform}. Seeds: {seeds}.")
    files = (*evidence.data.training_files, *evidence.data.test_files, *evidence.given_models, *evidence.files)
    yield from table(("file", "SHA-256"), ((file.path, Mono(file.sha256)) for file in files))
    yield Note(
        "SHA256SUMS lists every file of the pack, and the command 'plainsvm audit' rechecks them. Hashes show that the "
        "files belong together, not who made them."
    )
    yield Heading("Signatures")
    yield Signatures(tuple(ATTESTED.items()))


def remaining_work(evidence: Evidence) -> Blocks:
    yield Text("This pack is an input to the following, and replaces none of it.")
    yield from table(
        (),
        [
            ("Intended use and risk", "Defining the use, analysing the risks, and justifying each acceptance limit."),
            (
                "Validity",
                "Showing that the labels are right, and that the data represent the population, the "
                "instruments and the sites of that use.",
            ),
            (
                "Independence",
                "Showing that no patient or specimen is in both training and test data under different run names, "
                "and that the test data did not guide the choice of model.",
            ),
            (
                "Real hardware",
                f"Running the vectors and {evidence.name}_self_test on the product, with its own compiler "
                "and flags, and measuring time and stack there.",
            ),
            (
                "Integration",
                "Verifying the firmware around the module: the units and order of its inputs, and the "
                "response to every status and verdict.",
            ),
            ("Tools", "Validating plainsvm and the compiler for this use. Neither is a qualified tool."),
            ("Life cycle", "Configuration management, review, release, and monitoring in the field."),
        ],
    )
    yield Note(
        "Sections 1, 10 and 12 are meant as input to IEC 62304 clauses 5.8.4, 5.8.5 and 8.1.1; 5.5.2 to 5.5.5; and "
        "5.1.4 and 8.1.2. These numbers come from public checklists and summaries, not from the standard's "
        "own text."
    )
