"""The verdict, for a reader who is no programmer; what it is a verdict on; and what it leaves open."""

from itertools import accumulate

from plainsvm.text import counted, percent, sentence, some_of
from plainsvm.validation import formatting
from plainsvm.validation.evidence import INDEPENDENCE, Evidence
from plainsvm.validation.metrics.criteria import Criterion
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
from plainsvm.validation.report.terms import explained

LINES_OF_CRITERIA, CHARACTERS_IN_A_LINE = 16, 46
"""What fits on the first page."""


def first_page(evidence: Evidence) -> Blocks:
    yield Banner(evidence.verdict, " ".join(reasons(evidence)))
    yield from table((), _summary(evidence))
    yield Heading("Acceptance criteria")
    if not evidence.criteria:
        yield Text(sentence(NOT_PROVIDED))
    shown = _first_criteria(evidence)
    yield from table(formatting.CRITERION_COLUMNS, (marked(formatting.criterion_cells(c)) for c in shown), "llr")
    if len(shown) < len(evidence.criteria):
        yield Note(f"{len(shown)} of {len(evidence.criteria)} criteria, any unmet ones first. Section 1 has them all.")
    yield from _how_judged(evidence.criteria)
    used = [term for term in ("recall", "precision") if any(c.name.lower().startswith(term) for c in shown)]
    yield Note(f"{explained('row', 'run', *used, '95% interval')} Section 16 explains the other terms.")
    yield Note(
        "This report records what was done to this model with these data and compilers. It is no approval, and no "
        "claim of compliance with a standard or of clinical validity. Section 14 lists what remains to be done."
    )


def _how_judged(criteria: list[Criterion]) -> Blocks:
    if any(criterion.on_interval for criterion in criteria):
        yield Note(
            "Where a limit is on the interval, the whole 95% interval must meet it, not just the observed value."
        )
    elif any(criterion.proportion for criterion in criteria):
        yield Note(
            "Each limit is on the observed value. Where the interval reaches past it, the true value may miss it."
        )


def _first_criteria(evidence: Evidence) -> list[Criterion]:
    unmet_first = sorted(evidence.criteria, key=lambda criterion: criterion.outcome == "passed")
    lines = accumulate(1 + len(criterion.name) // CHARACTERS_IN_A_LINE for criterion in unmet_first)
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
    broken = [check.name for check in evidence.checks if check.outcome == "failed"]
    if INDEPENDENCE in broken:
        said.append("The test data overlaps the training data, so the figures may be too good.")
        broken.remove(INDEPENDENCE)
    if broken:
        said.append(f"Checks of the code that failed: {some_of(broken, 4)}.")
    if evidence.verification.passed:
        said.append("On every input that was tried, the generated code agrees with the model to within rounding.")
    else:
        said.append("The generated code is not verified.")
    return said


def _summary(evidence: Evidence) -> list[tuple[str, str]]:
    evaluation, statements, model = evidence.performance.evaluation, evidence.statements, evidence.model
    independence = next(check for check in evidence.checks if check.name == INDEPENDENCE)
    leakage = evidence.data.leakage
    is_clean = leakage is not None and not (leakage.shared_runs or leakage.shared_rows)
    emphasis = Alert if independence.outcome == "failed" else str if is_clean else Strong
    overlap = sentence(independence.detail)
    open_checks = [f"{c.name} ({c.outcome})" for c in evidence.checks if c.outcome in ("not run", "incomplete")]
    runs = f" in {counted(len(evaluation.runs), 'run')}" if evaluation.runs else ""
    accuracy = (
        f"{percent(evaluation.accuracy)} of {counted(evaluation.n_rows, 'test row')}{runs} were given the right class "
        f"by the generated code (95% interval {formatting.interval(evaluation.correct.interval)})."
    )
    if evaluation.correct.runs == 1:
        accuracy += " The variation between runs is unknown."
    notes = f"plainsvm gave {counted(len(evidence.notes), 'note')} during the build; see section 1."
    return [
        ("Product", "; ".join(filter(None, (statements.product, statements.manufacturer))) or NOT_PROVIDED),
        ("Classifier", f"From {counted(len(model.features), 'measurement')} to one of {len(model.classes)} classes."),
        ("Accuracy", accuracy),
        ("Data", simulation(evidence)),
        (
            "Overlap of data",
            emphasis(overlap if independence.outcome != "not run" else f"Not checked: {independence.detail}."),
        ),
        ("Alarm", _alarm(evidence)),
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


def _alarm(evidence: Evidence) -> str:
    evaluation = evidence.performance.evaluation
    if not evidence.model.has_alarm:
        return "The model has no alarm for unreliable runs."
    if not evaluation.runs:
        return Strong("The model has an alarm, but the test data has no runs on which to try it.")
    flagged = [run.run for run in evaluation.flagged_runs]
    if not flagged:
        return f"It flagged no run, of {len(evaluation.runs):,} tested."
    named = f"{'run' if len(flagged) == 1 else 'runs'} {some_of(flagged, 5)}"
    others = evaluation.correct_in_reliable_runs
    rest = f" In the others the accuracy is {percent(others.value)}." if others else ""
    return f"It flagged {len(flagged)} of {counted(len(evaluation.runs), 'test run')} as unreliable: {named}.{rest}"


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
        rows = (marked(formatting.criterion_cells(criterion)) for criterion in evidence.criteria)
        yield from table(formatting.CRITERION_COLUMNS, rows, "llr")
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
    yield Signatures(("Prepared by", "Reviewed by", "Approved by"))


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
