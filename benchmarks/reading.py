"""How fast a million simulated rows are read, in each spelling and format, and predicted from CSV to CSV.

python benchmarks/reading.py [ROWS]
"""

import gzip
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.project.simulation import simulate

RUNS = 100


def best_of_three(work: Callable[[], object]) -> str:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return f"{min(seconds):.2f}"


def as_frame(data: plainsvm.Dataset) -> pl.DataFrame:
    labels = np.array(data.labels.values)[data.labels.codes]
    return pl.DataFrame({"run": data.runs.codes, "x1": data.x[:, 0], "x2": data.x[:, 1], "class": labels})


def write_spellings(frame: pl.DataFrame, folder: Path) -> dict[str, Path]:
    plain = frame.write_csv()
    contents = {
        "CSV": plain.encode(),
        "CSV, all quoted": frame.write_csv(quote_style="always").encode(),
        "CSV, a space before quotes": frame.write_csv(quote_style="non_numeric").replace(",", ", ").encode(),
        "semicolons and decimal commas": plain.replace(",", ";").replace(".", ",").encode(),
        "tabs in UTF-16": plain.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "spaces": plain.replace(",", " ").encode(),
        "gzip": gzip.compress(plain.encode(), compresslevel=1),
    }
    paths = {name: folder / f"{index}.data" for index, name in enumerate([*contents, "Parquet"])}
    for name, content in contents.items():
        paths[name].write_bytes(content)
    frame.write_parquet(paths["Parquet"])
    return paths


def main(n_rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame = as_frame(simulate(RUNS, n_rows // RUNS))
        paths = write_spellings(frame, folder)
        rows = [
            (f"read {kind}", best_of_three(partial(plainsvm.read_data, path, run="run")))
            for kind, path in paths.items()
        ]
        rows.append(("read CSV with pandas.read_csv", best_of_three(partial(pd.read_csv, paths["CSV"]))))

        model = plainsvm.train(simulate(14, 357, seed=1), plainsvm.Settings(cost=10, gamma=0.5))
        model.save(folder / "model.json")
        frame.head(30_000).write_csv(folder / "small.csv")
        for count, path in ((min(30_000, len(frame)), folder / "small.csv"), (len(frame), paths["CSV"])):
            command = [
                sys.executable,
                "-m",
                "plainsvm",
                "predict",
                folder / "model.json",
                path,
                "-o",
                folder / "out.csv",
            ]
            seconds = best_of_three(partial(subprocess.run, command, check=True, capture_output=True))
            rows.append((f"plainsvm predict, {count:,} rows, {model.n_vectors} vectors, whole process", seconds))
    print_table((f"{len(frame):,} simulated rows", "seconds"), rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
