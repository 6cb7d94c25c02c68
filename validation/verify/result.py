"""What a verification found. It is made of JSON types, and holds no row of the user's unless one failed."""

from typing import Literal

from pydantic import Field

from plainsvm.model import Value
from plainsvm.validation.proof.eva import Proof

Outcome = Literal["passed", "failed", "incomplete", "not run"]
"""incomplete: it found nothing wrong, but did not reach everything."""


class Check(Value):
    name: str
    outcome: Outcome
    detail: str


class RunCost(Value):
    """What a model that aligns needs before it gives any class. The figures of its Cost include this."""

    rows: int
    """The shortest run that it aligns. The caller's buffer grows by `row_bytes` for each further row."""
    row_bytes: int
    state_bytes: int
    begin: int
    """The time of run_begin on that run. Each row is charged an equal share."""


class ShortcutCost(Value):
    """Of `classify`, with the `predict` that it calls, on the inputs of its Cost. Worst and stack are no bounds."""

    flash: int
    stack: int
    mean: float
    worst: int


class Cost(Value):
    """Of all that is needed to get a class: `predict` or, for a model that aligns, `run_begin` and `run_add`."""

    flash: int
    ram: int
    stack: int
    unit: Literal["instructions", "cycles"]
    mean: float
    mean_over: str
    worst: int
    measured_inputs: int
    worst_seen: int | None = None
    """If `worst` is a bound for every input, the most that the measured ones took. If None, `worst` is only that."""
    stack_seen: int | None = None
    """If `stack` is a bound for every input, the most that the measured ones took. If None, `stack` is only that."""
    no_bound: str = ""
    """Why one of the two is no bound."""
    run: RunCost | None = None
    shortcut: ShortcutCost | None = None
    further_flash: dict[str, int] = Field(default_factory=dict)
    """The bytes that each optional part adds, such as the run functions and the self test."""

    @property
    def standing(self) -> str:
        """Says which of the two figures are bounds."""
        seen, inputs = "only the most seen", f"on {self.measured_inputs:,} inputs"
        if self.stack_seen is None:
            return f"Worst and stack are {seen} {inputs}, and no bounds{self.no_bound and ': ' + self.no_bound}."
        if self.worst_seen is None:
            return f"The stack is a bound for every input. Worst is {seen} {inputs}, and no bound: {self.no_bound}."
        return (
            f"Worst and stack are bounds for every input; the most seen {inputs} were {self.worst_seen:,} "
            f"{self.unit} and {self.stack_seen:,} bytes."
        )


class Build(Value):
    """One compiler, with its flags, for one target."""

    target: str
    compiler: str
    command: str
    inputs: int = 0
    runs: int = 0
    mismatches: int | None = None
    """None if it was not compared."""
    undefined_symbols: tuple[str, ...] | None = None
    cost: Cost | None = None


class Inputs(Value):
    made: int
    """The synthetic ones."""
    rows: int
    """The user's. The C on the host gets them all."""
    rows_in_python: int


class Fidelity(Value):
    """The code against the oracle, over the inputs that it accepts."""

    inputs: int
    bound: float
    largest_error: float
    largest_share_of_bound: float
    largest_probability_error: float | None
    rows: int
    rows_certain: int
    rows_relabelled: int
    """Of the user's rows, those whose class or status is not the exact model's. None of them may be certain."""
    rows_between_counts: int = 0
    """Of those, the rows that integer code refuses because a value is no whole number of its steps."""


class Exhaustive(Value):
    """Every possible input against the oracle. No score exceeded its bound, and no certain class changed."""

    domain: str
    """Says which inputs those are."""
    inputs: int
    largest_error: float
    largest_share_of_bound: float
    relabelled: int
    """The inputs whose class or status is not the exact model's."""


class SurvivingMutant(Value):
    place: str
    change: str
    tried: int
    """On so many cases the fault could act, and changed no result. 0: the search found no such case."""
    equivalent: str | None = None
    """Why it cannot change a result. Without a reason, some input may yet expose it."""
    at_a_tie: bool = False
    """It acts only at an exact tie, and no input made that show. The check `comparisons` finds it all the same."""

    @property
    def is_open(self) -> bool:
        return not (self.equivalent or self.at_a_tie)


class Mutants(Value):
    """The mutation test. The stored names say fault for a mutant, and silent for one that survived."""

    seeded: dict[str, int]
    """By kind: table, operator, comparison."""
    caught: dict[str, int]
    caught_directly: int = 0
    """Only in the evidence of 0.1.0, which also called single functions: those caught by that alone."""
    searched_inputs: int
    silent: tuple[SurvivingMutant, ...]
    """The open ones first."""

    @property
    def open(self) -> list[SurvivingMutant]:
        return [fault for fault in self.silent if fault.is_open]


class Coverage(Value):
    branches: int
    covered: int
    only_under_faults: int
    """Of those covered, the branches by which the self test fails."""
    only_by_direct_calls: int = 0
    """Only in the evidence of 0.1.0: of those covered, the branches that no input took."""
    missed: tuple[str, ...]


class Verification(Value):
    name: str
    arithmetic: str
    model: str
    sha256: dict[str, str]
    passed: bool
    """No check failed, and those that compare the C, the Python and the oracle all ran."""
    checks: tuple[Check, ...]
    inputs: Inputs
    builds: tuple[Build, ...]
    fidelity: Fidelity | None
    faults: Mutants | None
    coverage: Coverage | None
    operations: dict[str, int] | None
    """How often each kind is written in the C."""
    proof: Proof | None = None
    exhaustive: Exhaustive | None = None

    def __bool__(self) -> bool:
        return self.passed
