"""The model, the code and the tools, as the evidence records them."""

import platform
from importlib.metadata import version
from typing import Literal

import numpy as np

from plainsvm.codegen.analysis.operation_count import count_operations
from plainsvm.codegen.backends.c_printer import CPrinter
from plainsvm.codegen.backends.comments import rounded_up
from plainsvm.codegen.program import Program
from plainsvm.copies import row_identities
from plainsvm.dataset import Dataset
from plainsvm.model import Expansion, Floats, Model
from plainsvm.prediction.runs import aligned
from plainsvm.provenance import reported_provenance
from plainsvm.trainer.settings import Settings
from plainsvm.validation.evidence import (
    CodeEvidence,
    Listing,
    ModelEvidence,
    ScaledFeature,
    ScaledInput,
    StepEvidence,
    Tool,
)
from plainsvm.validation.metrics.model_changes import flattened
from plainsvm.validation.metrics.run_rules import describe_alarm, describe_alignment
from plainsvm.validation.report.worked_example import input_names, work_example
from plainsvm.validation.verify.misra import Misra
from plainsvm.validation.verify.result import Verification
from plainsvm.version import __version__

MAIN_SETTINGS = ("kernel", "cost", "scale", "objective", "seed")
ONE_CLASS_SETTINGS = ("kernel", "false_alarms", "scale", "seed")
LIBRARIES = {
    "numpy": "arrays, in every step",
    "scipy": "optimisation and statistics",
    "numba": "the loops of training",
    "cvxpy": "training, where the project chooses that solver",
    "scikit-learn": "reading a model of its own, where the project imports one",
    "polars": "reading tables",
    "pydantic": "checking the project file, the model and the evidence",
    "jinja2": "laying out the code and the report",
    "ziglang": "the bundled C compiler",
    "unicorn": "emulating Arm and RISC-V processors",
    "capstone": "reading machine code, for the bounds on stack and instructions",
    "tree-sitter": "parsing the C, for coverage, mutation testing and the source rules",
    "matplotlib": "the figures of the report",
    "reportlab": "the report as PDF",
}


def describe_model(
    model: Model, origin: Literal["trained", "imported", "given"], training: Dataset | None
) -> ModelEvidence:
    classes, given = [str(label) for label in model.classes], model.head.probabilities
    provenance = reported_provenance(model.provenance)
    learned = provenance.compaction is not None
    made_here = origin == "trained" or (origin == "imported" and learned)
    transform, names = model.transform, model.feature_names
    scalings = transform.scaling.parameters()
    of_inputs = zip(model.inputs, [{}] * len(names) if transform.steps else scalings, strict=True)
    of_features = zip(transform.names(names), scalings, strict=True) if transform.steps else ()
    return ModelEvidence(
        identifier=model.identifier,
        origin=origin,
        features=tuple(ScaledInput.model_validate(dict(given) | numbers) for given, numbers in of_inputs),
        steps=tuple(StepEvidence(title=step.title, formulas=texts) for step, texts in transform.step_formulas(names)),
        scaled_features=tuple(ScaledFeature(name=name, **numbers) for name, numbers in of_features),
        classes=classes,
        rule=model.head.rule,
        precedence=[classes[k] for k in model.precedence],
        kernels=[expansion.kernel.model_dump() for expansion in model.expansions],
        kernel_inputs=[input_names(model, part) if part.inputs else None for part in model.expansions],
        n_vectors=model.n_vectors,
        n_scores=model.n_scores,
        projected=model.transform.width if model.transform.projection else None,
        probabilities=given.model_dump(exclude={"slopes", "offsets"}) if given else None,
        novelty_balls=len(model.novelty.radii) if model.novelty else 0,
        novelty_boxes=bool(model.novelty and model.novelty.boxes is not None),
        has_alarm=model.alarm is not None,
        aligns=model.alignment is not None,
        alignment=describe_alignment(model.alignment) if model.alignment else None,
        alarm=describe_alarm(model.alarm, model.after_window.feature_names) if model.alarm else None,
        training_rows=_training_rows(model, learned, training if made_here else None),
        settings=_settings(model),
        provenance=provenance,
    )


def _settings(model: Model) -> dict[str, str]:
    if not isinstance(model.provenance.get("settings"), dict):
        return flattened(model.provenance.get("imported"))
    used, defaults = flattened(model.provenance["settings"]), flattened(Settings().model_dump(mode="json"))
    main = ONE_CLASS_SETTINGS if model.is_one_class else MAIN_SETTINGS
    return {key: value for key, value in used.items() if key in main or defaults.get(key) != value}


def _training_rows(model: Model, learned: bool, training: Dataset | None) -> int | None:
    """Every support vector is a training row. Weights and learned centres are none, unless one has stayed on a row."""
    kernel_parts = [part for part in model.expansions if not _holds_weights(part)]
    if training is None:
        return None if kernel_parts or model.novelty else 0
    z = model.transform.scaled(aligned(model, training).x)
    count = _among(model.novelty.centres, z) if model.novelty else 0
    if not learned:
        return count + sum(len(part.centres) for part in kernel_parts)
    return count + (
        0 if model.transform.projection else sum(_among(part.centres, z) for part in kernel_parts if not part.inputs)
    )


def _holds_weights(part: Expansion) -> bool:
    """A linear model may hold one vector of weights for each score, or else its support vectors."""
    return part.kernel.is_linear and bool((np.bincount(part.coefficients.indices) <= 1).all())


def _among(centres: Floats, rows: Floats) -> int:
    identities = row_identities(np.concatenate([centres, rows]).round(6))
    return int(np.isin(identities[: len(centres)], identities[len(centres) :]).sum())


def describe_code(program: Program, name: str, known_rows: Floats) -> CodeEvidence:
    printer = CPrinter(name)
    return CodeEvidence(
        functions=[
            # The comment above a function says what the listing's purpose and formula say.
            Listing(name=f.name, purpose=f.doc, formula=f.formula, code=printer.function(f).partition("*/\n")[2])
            for f in program.functions
        ],
        operations=count_operations(program.entry_points[0]),
        bound=rounded_up(program.bound.max()),
        usual_bound=rounded_up(program.usual_bound.max()),
        input_bits=program.input_bits[: len(program.model.inputs)].tolist(),
        example=work_example(program, known_rows),
    )


def this_platform() -> str:
    return f"{platform.system()} {platform.machine()}"


def describe_tools(verification: Verification, misra: Misra) -> list[Tool]:
    tools = [
        Tool(name="plainsvm", version=__version__, use="training, code generation, verification and this report"),
        Tool(name="Python", version=platform.python_version(), use="running plainsvm and the generated Python"),
        *(Tool(name=name, version=version(name), use=use) for name, use in LIBRARIES.items()),
    ]
    others = {build.compiler: "a C compiler that the project names" for build in verification.builds}
    others |= {misra.tool: "MISRA C:2012 analysis"} if misra.tool else {}
    others |= {verification.proof.tool: "the proof against undefined behaviour"} if verification.proof else {}
    for title, use in others.items():
        name, _, number = title.partition(" ")
        tools += [] if name == "zig" else [Tool(name=name, version=number, use=use)]
    return tools
