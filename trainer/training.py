"""From labelled rows to a finished Model."""

from plainsvm.dataset import Dataset
from plainsvm.model import Model
from plainsvm.trainer.fitting import fit
from plainsvm.trainer.rows import fingerprint
from plainsvm.trainer.settings import Settings


def train(data: Dataset, settings: Settings | None = None) -> Model:
    """Train a model. Its provenance holds the settings that give it again, and the solver's duality gap."""
    settings = settings or Settings()
    model = fit(data, settings)
    record = {"settings": settings.model_dump(mode="json"), "data": fingerprint(data)}
    return model.replace(provenance={**record, **model.provenance})
