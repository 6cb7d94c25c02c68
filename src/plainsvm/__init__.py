"""Train a kernel SVM, turn it into dependency-free C and Python, and show that the code does what the model does.

Each name is imported when it is first used, so that a command loads only the libraries that it needs.
"""

from importlib import import_module
from typing import Any

from plainsvm.version import __version__

_HOMES = {
    "CheckFailed": "errors",
    "InputError": "errors",
    "PlainsvmError": "errors",
    "Dataset": "dataset",
    "Model": "model",
    "Status": "model",
    "load": "model",
    "read_data": "tables",
    "SVC": "trainer.estimator",
    "Specialist": "trainer.choices",
    "compare_losses": "trainer.tuning.losses",
    "plot": "api.plot",
    "Settings": "trainer.settings",
    "train": "trainer.train",
    "from_sklearn": "trainer.importers",
    "import_model": "trainer.importers",
    "compact": "api.compact",
    "predict": "api.predict",
    "evaluate": "api.predict",
    "predict_runs": "api.predict",
    "compare": "api.predict",
    "generate": "codegen.generate",
    "verify": "validation.verify.verify",
    "build": "project.build",
    "audit": "project.audit",
    "demo": "project.demo",
}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'plainsvm' has no attribute {name!r}")
    return getattr(import_module(f"plainsvm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
