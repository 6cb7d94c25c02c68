"""Simulated columns and rows that are no measurements stop training, and those that only resemble them do not."""

import numpy as np
import polars as pl
import pytest

from plainsvm import InputError, read_data
from support import shared

N = 400
RNG = np.random.default_rng(0)
ROW = np.arange(N)
CLOCKS = {
    "steady": ROW * 0.02,
    "rounded": np.round(ROW / 30, 2),
    "jittering": np.cumsum(RNG.integers(18, 23, N)),
    "irregular": np.cumsum(RNG.uniform(5, 40, N)),
    "restarting with the class": ROW % 200 * 0.5,
    "restarting now and then": ROW % 50,
    "with a pause": ROW * 0.1 + 900 * (ROW > 130),
    "newest first": 9000 - 20 * ROW,
    "whole seconds": ROW // 10,
    "unix time of random events": 1.7e9 + np.cumsum(RNG.exponential(3, N)),
    "shuffled": RNG.permutation(ROW) * 0.02,
    "index of a random split": RNG.permutation(2 * N)[:N],
}
MEASUREMENTS = {
    "sorted": np.sort(RNG.normal(size=N)),
    "sorted, uniform": np.sort(RNG.uniform(size=N)),
    "sorted ages": np.sort(RNG.integers(20, 60, N)),
    "sorted counts": np.sort(RNG.integers(0, 10**6, N)),
    "sorted in each class": np.sort(RNG.normal(size=(2, N // 2))).ravel(),
    "warming up": 40 - 15 * np.exp(-ROW / 300),
    "drifting": np.round(21 + ROW / 200 + RNG.normal(0, 0.01, N), 2),
    "drifting in coarse steps": np.round(21 + ROW / 200, 1),
    "battery": np.rint(4100 - ROW / 7),
    "random walk": np.cumsum(RNG.normal(0.3, 1, N)),
    "slow wave": np.sin(ROW / 90),
    "nearly the label": (ROW >= 199) * 1.0,
}


def frame(values, name="q", n=N):
    classes = np.where(ROW[:n] < n // 2, "A", "B")
    return pl.DataFrame({"a": np.random.default_rng(1).normal(size=n), name: values[:n], "class": classes})


@pytest.mark.parametrize("kind", CLOCKS)
def test_a_clock_is_known_by_its_behaviour(kind):
    with pytest.raises(InputError, match=r"'q' looks like a (clock|row number).*--ignore 'q'"):
        read_data(frame(CLOCKS[kind]))
    assert read_data(frame(CLOCKS[kind]), features="a,q").x.shape == (N, 2)


@pytest.mark.parametrize("kind", MEASUREMENTS)
def test_an_orderly_measurement_is_no_clock(kind):
    assert read_data(frame(MEASUREMENTS[kind])).feature_names == ("a", "q")


def test_small_sorted_tables_are_not_stopped():
    for n in (12, 20, 40, 100):
        for seed in range(10):
            read_data(frame(np.sort(np.random.default_rng(seed).normal(50, 9, n).round(2)), n=n))


def test_a_short_series_of_settings_is_no_clock():
    assert len(read_data(pl.DataFrame({"a": ROW[:20] * 0.37, "class": ROW[:20] % 2}))) == 20


def test_a_copy_of_the_label():
    with pytest.raises(InputError, match="'target' is a copy of the label 'class'"):
        read_data(frame((ROW >= N // 2) * 7.5, "target"))


@pytest.mark.parametrize("name", ["__index_level_0__", "Unnamed: 0"])
def test_the_index_of_pandas_is_left_out_wherever_it_stands(name, tmp_path):
    frame(RNG.permutation(N), name).write_parquet(tmp_path / "a")
    frame(RNG.normal(size=N), "key").write_parquet(tmp_path / "b", metadata={"pandas": '{"index_columns": ["key"]}'})
    assert read_data(tmp_path / "a").feature_names == read_data(tmp_path / "b").feature_names == ("a",)


def test_a_total_is_no_row(tmp_path):
    rows = frame(RNG.uniform(1, 2, N), n=20)
    total = rows.sum().with_columns(pl.lit("Total").alias("class"))
    for place, table in {"row 21": pl.concat([rows, total]), "row 1": pl.concat([total, rows])}.items():
        with pytest.raises(InputError, match=f"{place}: the class 'Total' stands only in a file's first or last line"):
            read_data(table)
    pl.concat([rows, total]).drop("class").write_csv(tmp_path / "A.csv")
    rows.drop("class").write_csv(tmp_path / "B.csv")
    with pytest.raises(InputError, match=r"A\.csv, line 22 holds the total"):
        read_data(tmp_path, label_from_file=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((f"benchmarks/{name}.csv", {}) for name in ("satellite", "letter", "shuttle", "spam", "ionosphere")),
        ("benchmarks/breastcancer.csv", {"drop_incomplete": True}),
        ("benchmarks/svmguide1_train.csv", {}),
        ("blood/cells2.csv", {"run": "run"}),
        ("blood/tcells_sites.csv.xz", {"run": "run", "ignore": "lab"}),
        ("sensors/activity_test.csv.xz", {"run": "run", "ignore": "recording"}),
        ("sensors/bearing_test.csv.xz", {"ignore": "recording"}),
    ],
)
def test_public_data_is_not_stopped(name, options):
    assert len(read_data(shared(name), **options)) > 300
