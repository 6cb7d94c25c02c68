"""`demo`: a whole build on a simulated blood analyser."""

import tempfile
from pathlib import Path

from plainsvm.files import PathLike, write_files
from plainsvm.progress import say
from plainsvm.project import pack
from plainsvm.project.build import build
from plainsvm.project.simulation import as_csv, simulate
from plainsvm.templates import render
from plainsvm.validation.evidence import Evidence

TRAINING_RUNS, TEST_RUNS, BAD_RUN = 12, 12, 19
TRAINING_ROWS, TEST_ROWS = 600, 1_000


def demo(directory: PathLike = "plainsvm-demo") -> Evidence:
    """Write the demo's pack, which also holds its simulated data."""
    training = simulate(TRAINING_RUNS, TRAINING_ROWS)
    test = simulate(TEST_RUNS, TEST_ROWS, first_run=TRAINING_RUNS + 1, bad_runs=[BAD_RUN])
    say(
        f"Simulated {TRAINING_RUNS} runs for training and {TEST_RUNS} for the test; run {BAD_RUN} has misaligned optics"
    )
    with tempfile.TemporaryDirectory(prefix="plainsvm-") as temporary:
        folder = Path(temporary)
        project = render("project/demo.toml.j2", bad_run=BAD_RUN)
        write_files(
            {folder / "train.csv": as_csv(training), folder / "test.csv": as_csv(test), folder / pack.PROJECT: project}
        )
        return build(folder / pack.PROJECT, directory)
