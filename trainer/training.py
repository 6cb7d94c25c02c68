"""From labelled rows to a finished Model."""

from functools import partial
from typing import Any

from plainsvm.dataset import Dataset
from plainsvm.model import Model
from plainsvm.progress import notice
from plainsvm.trainer.advice import advice_for
from plainsvm.trainer.refining import fit_refined
from plainsvm.trainer.rows import check_rows, fingerprint
from plainsvm.trainer.runs.training import aligned_for_training, train_with_runs
from plainsvm.trainer.settings import Settings


def train(data: Dataset, settings: Settings | None = None, *, advise: bool = True) -> Model:
    """Train a model. Its provenance holds the settings that give it again, and the solver's duality gap.

    With `advise`, a notice tells when the slacks suggest another cost.
    """
    settings = settings or Settings()
    check_rows(data)
    tuning: dict[str, Any] = {}
    if settings.wants_tuning or settings.specialists:
        from plainsvm.trainer.tuning import tune

        settings, tuning = tune(aligned_for_training(data, settings.runs, settings.seed), settings)
    model = train_with_runs(data, partial(fit_refined, settings=settings), settings.runs, settings.seed)

    record: dict[str, Any] = {"settings": settings.model_dump(mode="json"), "data": fingerprint(data)}
    record |= model.provenance
    if tuning:
        record["tuning"] = tuning
    elif "pairs" in record["solver"] and (advice := advice_for(record["solver"]["pairs"])):
        record["advice"] = advice
        if advise:
            notice(advice)
    return model.replace(provenance=record)
