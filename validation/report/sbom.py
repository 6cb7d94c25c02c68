"""The bill of materials, in CycloneDX 1.6."""

import json
import uuid
from typing import Any

from plainsvm.validation.evidence import Evidence, File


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
        "version": evidence.model.identifier,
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
    sources = [
        {"type": "file", "bom-ref": name, "name": name, "hashes": _hashes(files[name])}
        for name in (f"{evidence.name}.h", f"{evidence.name}.c")
    ]
    datasets = [
        {
            "type": "data",
            "name": file.path,
            "scope": "excluded",
            "hashes": _hashes(file),
            "data": [{"bom-ref": f"{use}-data-{number}", "type": "dataset", "name": file.path}],
        }
        for use, group in (("training", evidence.data.training_files), ("test", evidence.data.test_files))
        for number, file in enumerate(group, 1)
    ]
    runtimes = [
        {
            "type": "library",
            "bom-ref": f"runtime-{build.target}",
            "name": f"compiler runtime for {build.target}",
            "version": build.compiler,
            "description": "Routines that this build needs: " + ", ".join(build.undefined_symbols),
        }
        for build in evidence.verification.builds
        if build.undefined_symbols and build.target != "host"
    ]
    parts = [_model(evidence, files["model.json"], datasets), *sources, *runtimes]
    module = {"type": "library", "bom-ref": "module", "name": evidence.name, "version": evidence.model.identifier}
    maker = {"manufacturer": {"name": evidence.statements.manufacturer}} if evidence.statements.manufacturer else {}
    tools = [
        {"type": "application", "name": t.name, "version": t.version, "description": t.use} for t in evidence.tools
    ]
    content = {
        "metadata": {"component": module | maker, "tools": {"components": tools}},
        "components": parts + datasets,
        "dependencies": [{"ref": "module", "dependsOn": [part["bom-ref"] for part in parts]}],
    }
    serial = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(content))
    head = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial.urn, "version": 1}
    return (json.dumps(head | content, indent=1) + "\n").encode()
