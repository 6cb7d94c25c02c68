"""The bill of materials, in CycloneDX 1.6."""

import json
import uuid
from typing import Any

from plainsvm.validation.evidence import Evidence, File

NOT_STATED = "NOASSERTION"
"""SPDX's word for it, which tools that read bills of materials know."""
_SOURCES = {
    ".h": "The C interface. It includes only the compiler's stdbool.h and stdint.h.",
    ".c": "The C module. It has no dependencies: it calls no library, not even the standard one.",
    ".py": "The Python predictor. It needs only the standard library.",
}


def _hashes(file: File) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": file.sha256}]


def _model(evidence: Evidence, file: File, datasets: list[dict[str, Any]]) -> dict[str, Any]:
    evaluation, said = evidence.performance.evaluation, evidence.statements
    measured = [("accuracy", "all classes", evaluation.correct)]
    measured += [("recall", result.label, result.recall) for result in evaluation.classes if result.recall]
    metrics = [
        {
            "type": kind,
            "slice": part,
            "value": repr(found.value),
            "confidenceInterval": {"lowerBound": repr(found.interval[0]), "upperBound": repr(found.interval[1])},
        }
        for kind, part, found in measured
    ]
    considerations = {"useCases": said.intended_use, "technicalLimitations": said.limitations}
    return {
        "type": "machine-learning-model",
        "bom-ref": "model",
        "name": evidence.name,
        "hashes": _hashes(file),
        "modelCard": {
            "modelParameters": {
                "approach": {"type": "supervised"},
                "task": "classification",
                "architectureFamily": "kernel machine",
                "datasets": [{"ref": dataset["data"][0]["bom-ref"]} for dataset in datasets],
                "inputs": [{"format": f"{feature.name}: a number"} for feature in evidence.model.features],
                "outputs": [{"format": "a class: " + ", ".join(evidence.model.classes)}],
            },
            "quantitativeAnalysis": {"performanceMetrics": metrics},
            "considerations": {key: [text] for key, text in considerations.items() if text},
        },
    }


def bill_of_materials(evidence: Evidence) -> bytes:
    files = {file.path: file for file in evidence.files}
    supplier = {"name": evidence.statements.manufacturer or NOT_STATED}
    own = {"supplier": supplier, "version": evidence.model.identifier}
    described = {evidence.name + suffix: about for suffix, about in _SOURCES.items()}
    sources: list[dict[str, Any]] = [
        {"type": "file", "bom-ref": name, "name": name, **own, "description": about, "hashes": _hashes(files[name])}
        for name, about in described.items()
    ]
    datasets = [
        {
            "type": "data",
            "name": file.path,
            "supplier": {"name": NOT_STATED},
            "version": file.sha256[:16],
            "scope": "excluded",
            "hashes": _hashes(file),
            "data": [{"bom-ref": f"{use}-data-{number}", "type": "dataset", "name": file.path}],
        }
        for use, group in (("training", evidence.data.training_files), ("test", evidence.data.test_files))
        for number, file in enumerate(group, 1)
    ]
    runtimes: list[dict[str, Any]] = [
        {
            "type": "library",
            "bom-ref": f"runtime-{build.target}",
            "name": f"compiler runtime for {build.target}",
            "supplier": {"name": NOT_STATED},
            "version": build.compiler,
            "scope": "optional",
            "description": "Routines that this build needs: " + ", ".join(build.undefined_symbols),
        }
        for build in evidence.verification.builds
        if build.undefined_symbols and build.target != "host"
    ]
    own_parts = [_model(evidence, files["model.json"], datasets) | own, *sources]
    module = {"type": "library", "bom-ref": "module", "name": evidence.name, **own}
    maker = {"manufacturer": supplier} if evidence.statements.manufacturer else {}
    tools = [
        {"type": "application", "name": t.name, "version": t.version, "description": t.use} for t in evidence.tools
    ]
    # In CycloneDX, an empty list says that there are no dependencies, and a missing one that they are unknown.
    depends_on = {"module": [part["bom-ref"] for part in (*own_parts, *runtimes)]}
    depends_on |= {part["bom-ref"]: [] for part in own_parts}
    content = {
        "metadata": {
            "timestamp": f"{evidence.date}T00:00:00Z",
            "authors": [supplier],
            "supplier": supplier,
            "component": module | maker,
            "tools": {"components": tools},
        },
        "components": [*own_parts, *runtimes, *datasets],
        "dependencies": [{"ref": ref, "dependsOn": others} for ref, others in depends_on.items()],
        "compositions": [{"aggregate": "complete", "dependencies": list(depends_on)}],
    }
    serial = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(content))
    head = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial.urn, "version": 1}
    return (json.dumps(head | content, indent=1) + "\n").encode()
