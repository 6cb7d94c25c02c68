"""Choosing settings by cross-validation: for the least loss, or so as to meet a specification."""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats
from plainsvm.prediction.heads import score_shifts
from plainsvm.prediction.rows import decide
from plainsvm.progress import notice, say
from plainsvm.provenance import TriedPoint, Tuning
from plainsvm.trainer.decision.priors_and_costs import PriorsAndCosts, read_priors_and_costs
from plainsvm.trainer.fit.classifier import calibrated, hold_out, with_bias
from plainsvm.trainer.fit.rows import class_weights
from plainsvm.trainer.fit.specialists import specialist_problem
from plainsvm.trainer.fit.transform import after_steps, transform_of
from plainsvm.trainer.settings import Settings, Specialist
from plainsvm.trainer.tuning.folds import Fold, default_split, make_folds
from plainsvm.trainer.tuning.grid import PointResult, at_point, equals_of_best, search_grid
from plainsvm.trainer.tuning.specification import Limit, Penalty, penalty, read_limits, search_bias

SEARCH_FIELDS = ("tune", "costs", "gammas", "degrees", "min_accuracy", "min_recall", "min_pair_accuracy")
DECISION_FIELDS = ("class_bias", "priors", "loss_matrix")
FINALISTS = 4
REWEIGHTINGS = 5
SCORE_BIASES = np.arange(-14, 15) / 20
"""Most rows of a class score little over 1, so a bias near 1 would hand them all to another class."""
LOG_ODDS_BIASES = np.arange(-15, 16) / 5


@dataclass(frozen=True, eq=False)
class _Candidate:
    """Fixed settings, and how the whole model that they give did in cross-validation."""

    settings: Settings
    confusion: Floats
    penalty: Penalty


def tune(data: Dataset, settings: Settings) -> tuple[Settings, Tuning | None]:
    """Settings that leave nothing open, and the record of the search. It is None if only specialists were tuned."""
    for specialist in settings.specialists:  # a mistake in one should show before the long work
        specialist_problem(data, settings, specialist)
    if not settings.wants_tuning:
        return _tune_specialists(data, settings), None
    priors_and_costs = read_priors_and_costs(data, settings)
    limits = read_limits(priors_and_costs.classes, settings)
    split = settings.split or default_split(data)
    folds = make_folds(data, settings.folds, settings.seed, split)
    say(f"Tuning over {len(folds)} folds of {split}")
    if missing := priors_and_costs.missing_from(np.concatenate([fold.held_out for fold in folds])):
        notice(f"cross-validation cannot judge a class that lies in one fold only: {', '.join(missing)}")

    searches = {
        scale: search_grid(data, settings.replace(scale=scale), priors_and_costs, folds)
        for scale in _scales(data, settings)
    }
    winners = {equals_of_best(found[0], priors_and_costs.loss)[0]: scale for scale, found in searches.items()}
    best = equals_of_best(list(winners), priors_and_costs.loss)[0]
    settings, (trials, failures) = settings.replace(scale=winners[best]), searches[winners[best]]
    fixed = _without(_tune_specialists(data, settings, best), SEARCH_FIELDS)
    chosen = _Candidate(at_point(fixed, best.point), best.confusion, (0, 0.0, best.loss))
    if limits or settings.specialists or settings.class_bias or settings.wants_probabilities:
        best, chosen = _meet(
            data, fixed, priors_and_costs, folds, limits, _finalists(best, trials, limits, priors_and_costs)
        )

    ranked = sorted(winners.items(), key=lambda winner: winner[1] != settings.scale)
    grid = [
        TriedPoint(**dict(t.point), converged=True, accuracy=t.accuracy, loss=t.loss, vectors=t.vectors) for t in trials
    ]
    record = Tuning(
        folds=len(folds),
        split=split,
        grid=grid + [TriedPoint(**dict(point), converged=False, reason=why) for point, why in failures.items()],
        chosen=best.point,
        accuracy=float(chosen.confusion.trace() / chosen.confusion.sum()),
        confusion=chosen.confusion.tolist(),
        specification=[limit.describe(priors_and_costs.classes, chosen.confusion) for limit in limits],
        scales={scale: found.accuracy for found, scale in ranked} if len(winners) > 1 else {},
    )
    if unmet := [limit.name(priors_and_costs.classes) for limit in limits if not limit.is_met(chosen.confusion)]:
        notice(f"no setting that was tried meets the whole specification; the closest misses {'; '.join(unmet)}")
    return chosen.settings, record


def _scales(data: Dataset, settings: Settings) -> list[str]:
    """Where auto warps a feature, the standard scaling is tried too. It comes first, and so wins a tie."""
    if settings.scale != "auto":
        return [settings.scale]
    standard = settings.replace(scale="standard")
    return ["auto"] if transform_of(data, settings) == transform_of(data, standard) else ["standard", "auto"]


def _without(settings: Settings, fields: tuple[str, ...]) -> Settings:
    defaults = Settings()
    return settings.replace(**{field: getattr(defaults, field) for field in fields})


def _tune_specialists(data: Dataset, settings: Settings, best: PointResult | None = None) -> Settings:
    """A specialist's open cost and gamma are tuned if the model's are, or if it has no setting of its own at all."""

    def tuned(specialist: Specialist) -> Specialist:
        if (specialist.cost or specialist.gamma or specialist.features) and best is None:
            return specialist
        # The pair's rows are scaled as the whole model will scale them, or gamma would mean something else.
        transform = transform_of(data, settings)
        features = after_steps(data, transform)
        rows, own = specialist_problem(replace(features, x=transform.scaling.apply(features.x)), settings, specialist)
        own = _without(own, SEARCH_FIELDS + DECISION_FIELDS).replace(
            scale="none",
            costs=(specialist.cost,) if specialist.cost else (),
            gammas=(specialist.gamma,) if specialist.gamma else (),
            degrees=((best and best.point.degree) or settings.degree,) if settings.kernel_takes("degree") else (),
        )
        say(f"Tuning the specialist for {specialist.classes[0]!r} and {specialist.classes[1]!r}")
        priors_and_costs = read_priors_and_costs(rows, own)
        trials, _ = search_grid(rows, own, priors_and_costs, make_folds(rows, own.folds, own.seed, own.split))
        point = equals_of_best(trials, priors_and_costs.loss)[0].point
        return specialist.replace(cost=None if own.hard_margin or own.budget else point.cost, gamma=point.gamma)

    return settings.replace(specialists=tuple(map(tuned, settings.specialists)))


def _finalists(
    best: PointResult, trials: list[PointResult], limits: list[Limit], priors_and_costs: PriorsAndCosts
) -> list[PointResult]:
    """The best trial, the nearest to the specification, and the best by each limit that is in doubt."""
    needy = sorted(
        (limit for limit in limits if limit.shortfall(best.confusion)),
        key=lambda limit: limit.shortfall(best.confusion),
    )
    nearest = sorted(trials, key=lambda trial: penalty(limits, trial.confusion, priors_and_costs.loss)) if needy else []
    # A recall or a pair's accuracy is easily won by a model that is useless otherwise.
    sound = sorted(trials, key=lambda trial: trial.loss)[: max(FINALISTS, len(trials) // 2)]
    champions = [min(sound, key=lambda trial: limit.shortfall(trial.confusion)) for limit in needy]
    return list(dict.fromkeys([best, *nearest[:1], *champions, *nearest[1:]]))[:FINALISTS]


def _meet(
    data: Dataset,
    settings: Settings,
    priors_and_costs: PriorsAndCosts,
    folds: list[Fold],
    limits: list[Limit],
    finalists: list[PointResult],
) -> tuple[PointResult, _Candidate]:
    """Bias each finalist until one meets the limits safely; then give more weight to classes that still fall short."""
    candidates: dict[PointResult, _Candidate] = {}
    for trial in finalists:
        candidates[trial] = _bias(data, at_point(settings, trial.point), priors_and_costs, folds, limits)
        if candidates[trial].penalty[:2] == (0, 0):
            break
    trial = min(candidates, key=lambda trial: candidates[trial].penalty)
    chosen = latest = candidates[trial]
    for _ in range(REWEIGHTINGS):
        short = [
            k
            for limit in limits
            if limit.measure == "recall" and not limit.is_met(latest.confusion)
            for k in limit.classes
        ]
        labels = [str(priors_and_costs.classes[k]) for k in short if latest.confusion[k].any()]
        if not labels or len(labels) == len(priors_and_costs.classes):
            break
        say(f"Doubling the weight of {', '.join(labels)}")
        weights = zip(map(str, data.truth.values), class_weights(data, latest.settings).tolist(), strict=True)
        heavier = {label: weight * (2 if label in labels else 1) for label, weight in weights if weight}
        reweighted = latest.settings.replace(class_weights=heavier, class_bias=settings.class_bias)
        latest = _bias(data, reweighted, priors_and_costs, folds, limits)
        if latest.penalty[0] > chosen.penalty[0] + 1:
            break
        chosen = min(chosen, latest, key=lambda candidate: candidate.penalty)
    return trial, chosen


def _bias(
    data: Dataset, settings: Settings, priors_and_costs: PriorsAndCosts, folds: list[Fold], limits: list[Limit]
) -> _Candidate:
    """Cross-validate the whole model once. A bias needs no new fit, so every one is tried on the same scores."""
    held_out = hold_out(data, settings, folds)
    model, scores = held_out.model, np.asfortranarray(held_out.scores[held_out.rows])
    if settings.wants_probabilities:
        model = calibrated(model, held_out.scores, read_priors_and_costs(data, settings), settings)
    probabilities = decide(model, scores)[1]

    def confusion_at(bias: Floats) -> Floats:
        if probabilities is None:
            return priors_and_costs.confusion(held_out.rows, decide(model, scores + score_shifts(model, bias))[0])
        rule = with_bias(model, bias).head.probabilities
        assert rule
        risks = -probabilities if rule.loss is None else probabilities @ rule.loss
        return priors_and_costs.confusion(held_out.rows, risks.argmin(axis=1))

    steps = SCORE_BIASES if probabilities is None else LOG_ODDS_BIASES
    bias = search_bias(limits, priors_and_costs.loss, confusion_at, priors_and_costs.bias, steps)
    confusion = confusion_at(bias)
    named = {str(label): float(value) for label, value in zip(priors_and_costs.classes, bias, strict=True) if value}
    return _Candidate(settings.replace(class_bias=named), confusion, penalty(limits, confusion, priors_and_costs.loss))
