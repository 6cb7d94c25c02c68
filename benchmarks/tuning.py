"""Tuning beside scikit-learn's GridSearchCV: the same grid, the same five folds, the same cores, and the final fit.

python benchmarks/tuning.py [CASE ...] [--jobs 2] [--avx2]
"""

import argparse
from functools import partial
from statistics import geometric_mean

import numpy as np
from cases import TRAINING_CASES, load
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import fastest
from vectors import library_instructions, parse_arguments, solver_instructions

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.trainer.tuning.folds import make_folds

COSTS = (0.1, 1, 10, 100)
GAMMA_FACTORS = (0.25, 1, 4)
"""Times 1 / features. With COSTS, this is the grid from which `--tune` starts."""


def tune_ours(data, gammas, jobs):
    with parallel_config(n_jobs=jobs):
        return plainsvm.train(data, plainsvm.Settings(costs=COSTS, gammas=gammas, scale="standard"))


def tune_theirs(data, gammas, jobs):
    folds = [(fold.training, fold.held_out) for fold in make_folds(data)]
    grid = {"svc__C": COSTS, "svc__gamma": gammas}
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=folds, n_jobs=jobs)
    return search.fit(data.x, data.truth.codes)


def timed(tune, data, gammas, jobs):
    """A small run first loads compiled code and starts the workers."""
    tune(data.take(np.arange(0, len(data), len(data) // 300)), gammas, jobs)
    return fastest(partial(tune, data, gammas, jobs), seconds=3.0, least_calls=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parse_arguments(parser)
    rows, ratios, instructions = [], [], solver_instructions()
    for case in map(load, arguments.cases or TRAINING_CASES):
        data = plainsvm.Dataset(case.train.feature_names, case.train.x, case.train.labels)
        gammas = [factor / data.x.shape[1] for factor in GAMMA_FACTORS]
        our_time, model = timed(tune_ours, data, gammas, arguments.jobs)
        their_time, search = timed(tune_theirs, data, gammas, arguments.jobs)
        predicted = np.array(data.truth.values)[search.predict(case.test.x)]
        their_accuracy = np.mean(predicted == np.array(case.test.truth.values)[case.test.truth.codes])
        our_accuracy = plainsvm.evaluate(model, case.test).accuracy
        ratios.append(their_time / our_time)
        times = [f"{our_time:.2f}", f"{their_time:.2f}", f"{ratios[-1]:.1f}x"]
        sizes = [model.n_vectors, search.best_estimator_[-1].n_support_.sum()]
        rows.append([case.name, *times, f"{our_accuracy:.2%}", f"{their_accuracy:.2%}", *sizes, instructions])
    header = ["case", "plainsvm s", "GridSearchCV s", "ratio", "test accuracy", "theirs", "vectors", "theirs", "solver"]
    print_table(header, rows)
    print(f"geometric mean: {geometric_mean(ratios):.1f}x; {library_instructions()}")


if __name__ == "__main__":
    main()
