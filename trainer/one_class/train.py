"""From normal rows to a Model whose classes are anomaly and normal."""

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Model, OneClass, Transform
from plainsvm.model.inputs import describe_inputs, drawn_in
from plainsvm.parallel import serial_blas
from plainsvm.progress import notice
from plainsvm.provenance import Provenance, Solver
from plainsvm.text import percent
from plainsvm.trainer.fit.rows import check_finite, fingerprint, row_hashes, warn_of_ranges
from plainsvm.trainer.fit.transform import fit_transform, within_domain
from plainsvm.trainer.one_class.machine import Machine, solve_one_class
from plainsvm.trainer.one_class.rows import all_normal, normal_part
from plainsvm.trainer.one_class.synthetic import synthetic_anomalies
from plainsvm.trainer.one_class.threshold import Folds, HeldOut
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.tuning.folds import Fold
from plainsvm.trainer.windows import train_on_windows

LEAST_NU, MOST_NU = 0.02, 0.5
FITTED_ROWS, ROWS_OUTSIDE = 20_000, 100
"""A fit takes a sample of so many rows, or of as many as leave so many outside the threshold."""
SEARCH_ROWS, SYNTHETIC_ROWS = 2000, 2000
GAMMAS = (4.0, 2.0, 1.0, 0.5, 0.25)
"""Those that are tried, times 1 / the summed variance of the scaled features."""
NEAR_BEST = 0.01
"""A smaller gamma, which gives fewer vectors, may find so much less of the synthetic anomalies."""
MOST_WEIGHT, MOST_WEIGHT_IF_GIVEN = 300.0, 1e5
"""The bound of generated code grows with the summed weights. A gamma that needs more reaches too few held-out rows."""
WINDOW_RESOLUTION = 0.01
"""The unit of a window's feature that did not vary in training, which no range watches."""


def train_one_class(data: Dataset, settings: Settings) -> Model:
    data, label = normal_part(data)
    settings = settings.replace(compensate=settings.spillover)
    model = train_on_windows(data, settings, _train_on_rows) if settings.window else _train_on_rows(data, settings)
    return model.with_head(normal_label=label)


def _train_on_rows(data: Dataset, settings: Settings) -> Model:
    check_finite(data)
    warn_of_ranges(data, settings)
    data, share = all_normal(data), settings.false_alarms
    if not np.ptp(data.x, axis=0).any():
        raise InputError("every feature is constant, so there is nothing to learn")
    folds = Folds.of(data, settings.folds, settings.seed, settings.split)
    transform = _fit_transform(data, settings)
    points, n_fitted = transform.scaled(data.x), max(FITTED_ROWS, round(ROWS_OUTSIDE / share))
    order = np.argsort(row_hashes(data.x), kind="stable")  # a sample that does not depend on the order of the rows

    def fit(rows: np.ndarray, gamma: float, most_rows: int) -> Machine:
        chosen = order[np.isin(order, rows)][:most_rows]
        return solve_one_class(points[chosen], folds.weights[chosen], gamma, nu_for(share), settings.tolerance)

    def cross_validate(gamma: float, most_rows: int) -> tuple[Machine, HeldOut, float]:
        """The machine of all rows, the held-out densities, and the summed weights once the threshold is scaled to 1."""

        def densities(fold: Fold) -> Floats:
            return fit(fold.training, gamma, most_rows).boundary.density(points[fold.held_out])

        machine, held_out = fit(order, gamma, most_rows), folds.densities(densities)
        return machine, held_out, float(machine.boundary.weights.sum()) / max(held_out.threshold(share), 1e-100)

    def detection(gamma: float, anomalies: Floats) -> float:
        machine, held_out, weight = cross_validate(gamma, SEARCH_ROWS)
        if weight > MOST_WEIGHT:
            return 0.0
        return float(np.mean(machine.boundary.density(anomalies) < held_out.threshold(share)))

    with serial_blas():
        if not (gamma := settings.gamma):
            anomalies = synthetic_anomalies(points[order], SYNTHETIC_ROWS, np.random.default_rng(settings.seed))
            found = {gamma: detection(gamma, anomalies) for gamma in np.divide(GAMMAS, points.var(axis=0).sum())}
            gamma = float(min(gamma for gamma in found if found[gamma] >= max(found.values()) - NEAR_BEST))
        machine, held_out, weight = cross_validate(gamma, n_fitted)
        while weight > MOST_WEIGHT and not settings.gamma:
            gamma /= 4
            machine, held_out, weight = cross_validate(gamma, n_fitted)
    if weight > MOST_WEIGHT_IF_GIVEN:
        raise InputError(
            f"with a gamma of {gamma:g}, over {percent(share)} of the held-out rows are near no training row, so no "
            "threshold keeps them normal; lower --gamma, or leave it out"
        )
    warn_of_few_rows(len(held_out.densities), share)
    inputs = tuple(map(drawn_in, describe_inputs(data.feature_names, data.x, settings.ranges, settings.steps)))
    record = Provenance(
        data=fingerprint(data),
        solver=Solver(name="smo", duality_gap=machine.duality_gap, relative_gap=machine.relative_gap),
        threshold=held_out.record(share),
    )
    return Model(
        inputs=within_domain(inputs, transform),
        classes=OneClass.classes,
        transform=transform,
        intercepts=np.ones(1),
        expansions=(machine.boundary.moved_to(held_out.threshold(share)).expansion,),
        head=OneClass(),
        label_column=data.truth.column,
        run_column=data.runs.column if data.runs else None,
        fcs_values=data.fcs_values,
        spillover=data.spillover,
        provenance={"settings": settings.replace(gamma=gamma).model_dump(mode="json"), **record.stored()},
    )


def nu_for(false_alarms: float) -> float:
    return min(max(false_alarms, LEAST_NU), MOST_NU)


def warn_of_few_rows(n_rows: int, share: float) -> None:
    if (n_rows + 1) * share < 1:
        notice(
            f"{n_rows:,} held-out rows cannot show a share of {percent(share)}, which takes {np.ceil(1 / share):,.0f}; "
            f"the threshold lets them all pass, so expect about {percent(1 / (n_rows + 1), 1)} false alarms"
        )


def _fit_transform(data: Dataset, settings: Settings) -> Transform:
    transform = fit_transform(settings, data.feature_names, data.x, data.weights)
    if not data.spans or settings.scale == "none":
        return transform
    scaling = transform.scaling
    sizes = np.maximum(np.abs(scaling.offsets), 1)
    is_still = (scaling.scales == 0) | (scaling.scales * sizes > 1e9)
    scales = np.where(is_still, 1 / (WINDOW_RESOLUTION * sizes), scaling.scales)
    return transform.replace(scaling=scaling.replace(scales=scales))
