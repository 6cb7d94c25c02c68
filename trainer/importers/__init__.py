"""Other tools' models as Models. An import predicts what its source predicts, or is refused with the reason."""

from plainsvm.trainer.importers.importing import from_sklearn, import_model

__all__ = ["from_sklearn", "import_model"]
