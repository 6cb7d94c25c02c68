"""The module's C, loaded into this process: a pipe would take longer than the predictions."""

import ctypes
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.validation.harness.module import Encoded, Module
from plainsvm.validation.targets.compilers import load_library


class LoadedCode:
    """Only for files that are as generated. The folder holds them."""

    def __init__(self, module: Module, folder: Path) -> None:
        self.program = module.program
        source = folder / "plainsvm-grid.c"
        source.write_text(module.render("grid.c"), encoding="utf-8")
        # Vectors of a few scores stall the processor, and make a small model half as slow again.
        self.library = load_library(source, ["-w", "-fno-slp-vectorize"])

    def classify(self, outer: Encoded, inner: Encoded, split: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """Each outer row's columns before `split` with each inner row's others.

        Gives the stored scores as (scores, rows), and each row's class or, if it has none, its negated status.
        """
        n_rows = len(outer) * len(inner)
        scores = np.empty((self.program.model.n_scores, n_rows), self.program.score_type.dtype)
        outcomes = np.empty(n_rows, np.int32)
        self._call("plainsvm_grid", outer, len(outer), inner, len(inner), split, scores, outcomes)
        return scores, outcomes

    def is_certain(self, outer: Encoded, inner: Encoded, split: int, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """For the rows with these numbers."""
        certain = np.empty(len(rows), np.bool_)
        self._call("plainsvm_certain", outer, inner, len(inner), split, rows, len(rows), certain)
        return certain

    def _call(self, function: str, *arguments: NDArray[Any] | int) -> None:
        assert all(isinstance(each, int) or each.flags.c_contiguous for each in arguments)
        words = (each if isinstance(each, int) else each.ctypes.data for each in arguments)
        getattr(self.library, function)(*map(ctypes.c_size_t, words))
