"""Train a kernel SVM, turn it into dependency-free C and Python, and show that the code does what the model does.

Each name is imported when it is first used, so that a command loads only the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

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
    "Specialist": "trainer.settings",
    "compare_losses": "trainer.tuning.losses",
    "plot": "api.plot",
    "Settings": "trainer.settings",
    "train": "trainer.train",
    "held_out_accuracy": "trainer.tuning.held_out",
    "from_sklearn": "trainer.importers",
    "import_model": "trainer.importers",
    "compact": "api.compact",
    "predict": "api.predict",
    "count": "api.count",
    "evaluate": "api.predict",
    "predict_runs": "api.predict",
    "compare": "api.predict",
    "generate": "codegen.generate",
    "verify": "validation.verify.verify",
    "build": "project.build",
    "audit": "project.audit",
    "demo": "project.demo",
}

if TYPE_CHECKING:
    from plainsvm.api.compact import compact
    from plainsvm.api.count import count
    from plainsvm.api.plot import plot
    from plainsvm.api.predict import compare, evaluate, predict, predict_runs
    from plainsvm.codegen.generate import generate
    from plainsvm.dataset import Dataset
    from plainsvm.errors import CheckFailed, InputError, PlainsvmError
    from plainsvm.model import Model, Status, load
    from plainsvm.project.audit import audit
    from plainsvm.project.build import build
    from plainsvm.project.demo import demo
    from plainsvm.tables import read_data
    from plainsvm.trainer.estimator import SVC
    from plainsvm.trainer.importers import from_sklearn, import_model
    from plainsvm.trainer.settings import Settings, Specialist
    from plainsvm.trainer.train import train
    from plainsvm.trainer.tuning.held_out import held_out_accuracy
    from plainsvm.trainer.tuning.losses import compare_losses
    from plainsvm.validation.verify.verify import verify
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'plainsvm' has no attribute {name!r}")
        return getattr(import_module(f"plainsvm.{_HOMES[name]}"), name)


__all__ = [
    "SVC",
    "CheckFailed",
    "Dataset",
    "InputError",
    "Model",
    "PlainsvmError",
    "Settings",
    "Specialist",
    "Status",
    "__version__",
    "audit",
    "build",
    "compact",
    "compare",
    "compare_losses",
    "count",
    "demo",
    "evaluate",
    "from_sklearn",
    "generate",
    "held_out_accuracy",
    "import_model",
    "load",
    "plot",
    "predict",
    "predict_runs",
    "read_data",
    "train",
    "verify",
]


def __dir__() -> list[str]:
    return __all__
