"""Train a kernel SVM, turn it into dependency-free C and Python, and show that the code does what the model does.

Each name is imported when it is first used, so that a command loads only the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from plainsvm.version import __version__ as __version__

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
    "count": "api.predict",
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
    from plainsvm.api.compact import compact as compact
    from plainsvm.api.plot import plot as plot
    from plainsvm.api.predict import compare as compare
    from plainsvm.api.predict import count as count
    from plainsvm.api.predict import evaluate as evaluate
    from plainsvm.api.predict import predict as predict
    from plainsvm.api.predict import predict_runs as predict_runs
    from plainsvm.codegen.generate import generate as generate
    from plainsvm.dataset import Dataset as Dataset
    from plainsvm.errors import CheckFailed as CheckFailed
    from plainsvm.errors import InputError as InputError
    from plainsvm.errors import PlainsvmError as PlainsvmError
    from plainsvm.model import Model as Model
    from plainsvm.model import Status as Status
    from plainsvm.model import load as load
    from plainsvm.project.audit import audit as audit
    from plainsvm.project.build import build as build
    from plainsvm.project.demo import demo as demo
    from plainsvm.tables import read_data as read_data
    from plainsvm.trainer.estimator import SVC as SVC
    from plainsvm.trainer.importers import from_sklearn as from_sklearn
    from plainsvm.trainer.importers import import_model as import_model
    from plainsvm.trainer.settings import Settings as Settings
    from plainsvm.trainer.settings import Specialist as Specialist
    from plainsvm.trainer.train import train as train
    from plainsvm.trainer.tuning.held_out import held_out_accuracy as held_out_accuracy
    from plainsvm.trainer.tuning.losses import compare_losses as compare_losses
    from plainsvm.validation.verify.verify import verify as verify
else:
    __all__ = ["__version__", *_HOMES]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'plainsvm' has no attribute {name!r}")
        return getattr(import_module(f"plainsvm.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
