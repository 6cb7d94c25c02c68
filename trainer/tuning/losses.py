"""The hinge loss beside the logistic loss, on the same rows and folds."""

from dataclasses import dataclass, replace

from plainsvm.dataset import Dataset
from plainsvm.model import Model
from plainsvm.provenance import read_provenance
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.train import train


@dataclass(frozen=True)
class LossResult:
    """Accuracy and log loss are cross-validated, with calibrated probabilities."""

    model: Model
    accuracy: float
    log_loss: float


def compare_losses(data: Dataset, settings: Settings | None = None) -> dict[str, LossResult]:
    """A model under "hinge" and one under "logistic". With `settings.tune`, each is tuned for itself.

    What only the hinge loss has, such as a budget or specialists, is left out of both, and so is the run alarm.
    """
    settings = settings or Settings()
    common = settings.replace(
        probabilities=True,
        solver="smo",
        hard_margin=False,
        budget=None,
        specialists=(),
        class_bias={},
        runs=replace(settings.runs, alarm=False),
    )
    results = {}
    for objective in ("hinge", "logistic"):
        model = train(data, common.replace(objective=objective), advise=False)
        record = read_provenance(model.provenance).calibration
        assert record
        results[objective] = LossResult(model, record.accuracy, record.log_loss)
    return results
