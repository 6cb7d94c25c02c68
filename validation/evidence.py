"""evidence.json: everything that the audit report says. The report only lays it out.

A field that is added with a default needs no upgrade, and an audit does not expect it of an earlier release's pack. Any
other change needs a step in `_UPGRADES`, and a new FORMAT_VERSION if the present one has been released.
"""

import json
from collections.abc import Callable
from typing import Any, Literal

from pydantic import ConfigDict, Field, JsonValue, ValidationError

from plainsvm.errors import InputError
from plainsvm.model import Input, Value
from plainsvm.provenance import Provenance, read_provenance
from plainsvm.validation.metrics.agreement import Agreement
from plainsvm.validation.metrics.comparison import Comparison
from plainsvm.validation.metrics.criteria import Criterion, all_met
from plainsvm.validation.metrics.divergence import Divergence
from plainsvm.validation.metrics.evaluation import Evaluation
from plainsvm.validation.metrics.leakage import Leakage
from plainsvm.validation.metrics.repeatability import Repeatability
from plainsvm.validation.metrics.robustness import ChannelRobustness, Robustness
from plainsvm.validation.metrics.run_rules import AlarmRules, AlignmentRules, RunReading
from plainsvm.validation.metrics.statistics import Proportion
from plainsvm.validation.plots.binning import Binned
from plainsvm.validation.report.worked_example import WorkedExample
from plainsvm.validation.verify.misra import Misra
from plainsvm.validation.verify.result import Outcome, Verification

FORMAT_VERSION = 3
INDEPENDENCE = "independent test data"
"""The name of the check for an overlap between training and test data."""

Verdict = Literal["PASS", "FAIL", "NOT JUDGED"]
"""NOT JUDGED: no check failed, but the project states no acceptance criterion."""


class Statements(Value):
    """What only the manufacturer can say."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    manufacturer: str = ""
    product: str = ""
    intended_use: str = ""
    limitations: str = ""
    data_origin: str = ""
    labelling: str = ""
    exclusions: str = ""
    on_alarm: str = ""
    """What the product does with an unreliable run, or with a row that has no class."""
    changes: str = ""
    units: dict[str, str] = Field(default_factory=dict)
    """By feature."""


class PackCheck(Value):
    name: str
    outcome: Outcome | Literal["accepted"]
    """accepted: it found something, and the manufacturer has stated why that may stand."""
    detail: str


class File(Value):
    path: str
    sha256: str


class ClassCount(Value):
    label: str
    rows: int
    runs: int | None


class Split(Value):
    rows: int
    runs: int | None
    classes: list[ClassCount]


class DataEvidence(Value):
    training_files: list[File]
    test_files: list[File]
    """Empty if the test data is a part of the training files that was held out."""
    training: Split | None
    test: Split
    leakage: Leakage | None
    simulated: bool | None
    included: bool
    """The pack holds the files."""


class ScaledInput(Input):
    """The scaling is None in a model with steps, whose `scaled_features` have it."""

    offset: float | None = None
    scale: float | None = None


class ScaledFeature(Value):
    name: str
    offset: float
    scale: float


class StepEvidence(Value):
    title: str
    formulas: dict[str, str]
    """Of each value that the step changes or makes, by its name."""


class ModelEvidence(Value):
    identifier: str
    origin: Literal["trained", "imported", "given"]
    features: tuple[ScaledInput, ...]
    steps: tuple[StepEvidence, ...] = ()
    scaled_features: tuple[ScaledFeature, ...] = ()
    """What the steps give, if there are any."""
    classes: list[str]
    rule: Literal["votes", "highest", "one_class"]
    precedence: list[str]
    kernels: list[dict[str, JsonValue]]
    kernel_inputs: list[list[str] | None]
    """For each kernel, the inputs or products of inputs that it takes. None is all inputs, in order."""
    n_vectors: int
    n_scores: int
    projected: int | None
    """The number of inputs that a projection makes of the features."""
    probabilities: dict[str, JsonValue] | None
    novelty_balls: int
    novelty_boxes: bool = False
    has_alarm: bool
    aligns: bool
    alignment: AlignmentRules | None = None
    alarm: AlarmRules | None = None
    training_rows: int | None
    """How many centres are rows of the training data. None if that cannot be told, as without the data."""
    settings: dict[str, str]
    """The main ones, and all that are not the default. Of an imported model, what is known of its source."""
    provenance: Provenance


class Subgroup(Value):
    column: str
    value: str
    correct: Proportion | None


class Performance(Value):
    """All that follows from the model and the test data, in the deployed arithmetic."""

    evaluation: Evaluation
    agreement: list[Agreement]
    subgroups: list[Subgroup]
    robustness: Robustness
    reported: list[Agreement] = Field(default_factory=list)
    """The agreement of the percentages that a user reads."""
    channels: ChannelRobustness | None = None
    repeatability: Repeatability | None = None
    readings: list[RunReading] = Field(default_factory=list)


class Listing(Value):
    name: str
    purpose: str
    formula: str
    code: str


class CodeEvidence(Value):
    functions: list[Listing]
    operations: dict[str, int]
    """The most that one prediction makes."""
    bound: float
    usual_bound: float
    input_bits: list[int]
    example: WorkedExample


class LimitChange(Value):
    name: str
    before: str
    after: str
    loosened: bool
    """Or dropped."""
    meets_earlier: bool | None
    """Whether the new model meets the earlier limit, if there was one."""


class PreviousPack(Value):
    date: str
    generator: str
    arithmetic: str
    verdict: Verdict
    accuracy: Proportion
    """On its own test data."""
    limits: list[LimitChange]
    data_changes: list[str]


class Changes(Value):
    comparison: Comparison
    criteria_before: list[Criterion]
    pack: PreviousPack | None = None


class Tool(Value):
    name: str
    version: str
    use: str


class Evidence(Value):
    format: Literal["plainsvm-evidence"] = "plainsvm-evidence"
    version: int = FORMAT_VERSION
    """The format in which it was stored."""
    generator: str
    name: str
    arithmetic: str
    date: str
    platform: str
    seeds: dict[str, int]
    verdict: Verdict
    criteria: list[Criterion]
    checks: list[PackCheck]
    statements: Statements
    files: list[File]
    """The project file, the model, the code and the vectors."""
    given_models: list[File]
    """Models that the project imports, takes as they are or compares with. They are not in the pack."""
    notes: list[str]
    """What plainsvm told the user during the build."""
    data: DataEvidence
    model: ModelEvidence
    performance: Performance
    regions: Binned | None
    runs_side_by_side: Binned | None
    compaction: Comparison | None
    """The full model against the compacted one, on the test data, in float64."""
    divergence: Divergence | None = None
    """The same over the whole range, for a model of up to three inputs."""
    code: CodeEvidence
    verification: Verification
    misra: Misra
    tools: list[Tool]
    changes: Changes | None


def _upgrade_from_1(parts: dict[str, Any]) -> None:
    """Format 1 had no number, and kept whatever provenance the model had."""
    parts["model"]["provenance"] = read_provenance(parts["model"]["provenance"])


_UPGRADES: dict[int, Callable[[dict[str, Any]], None]] = {1: _upgrade_from_1, 2: lambda _: None}
"""Each turns the parts of one format into those of the next. Format 3 only added fields."""


def read_evidence(content: bytes) -> Evidence:
    """Of this release or an earlier one."""
    try:
        parts = json.loads(content)
        stored = parts.setdefault("version", 1)
        if type(stored) is not int or not 1 <= stored <= FORMAT_VERSION:
            raise InputError(f"it has format {stored!r}, and this plainsvm reads 1 to {FORMAT_VERSION}")
        for older in range(stored, FORMAT_VERSION):
            _UPGRADES[older](parts)
        return Evidence.model_validate(parts)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"it is not the JSON of plainsvm's evidence ({error})") from error


def overall_verdict(criteria: list[Criterion], checks: list[PackCheck], verification: Verification) -> Verdict:
    """A criterion that could not be measured is not met."""
    if not all_met(criteria) or not verification.passed or any(check.outcome == "failed" for check in checks):
        return "FAIL"
    return "PASS" if criteria else "NOT JUDGED"
