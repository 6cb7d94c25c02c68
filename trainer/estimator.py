"""plainsvm as a scikit-learn classifier."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Model, Status
from plainsvm.model.head import NORMAL
from plainsvm.model.names import by_feature
from plainsvm.prediction.probabilities import against_rest
from plainsvm.prediction.rows import Prediction, column_names, columns_by_name, in_model_order, predict_rows
from plainsvm.prediction.runs import predict_runs
from plainsvm.trainer.fit.transform import transform_of
from plainsvm.trainer.runs.settings import RunSettings
from plainsvm.trainer.settings import Settings, declared_settings, settings_from
from plainsvm.trainer.train import train

_SETTINGS = {setting.option.sklearn or setting.name: setting for setting in declared_settings()}
_DEFAULTS: dict[str, Any] = {
    # scikit-learn allows no dict or list as a default, and None stands for them.
    **{name: s.default if isinstance(s.default, int | float | str) else None for name, s in _SETTINGS.items()},
    "random_state": None,
    "decision_function_shape": "ovr",
    "rejected_label": None,
}
_LARGEST_INPUT = 1e150
MAX_SPARSE_CELLS = 250_000_000


if TYPE_CHECKING:
    from pydantic import Field

    class _Keywords(Settings, RunSettings):  # type: ignore[misc]
        """For type checkers: the settings, with scikit-learn's names in the place of their own."""

        C: float = Field(default=1.0, kw_only=False)
        gamma: float | Literal["auto", "scale"] | None = None  # type: ignore[assignment]
        class_weight: dict[Any, float] | Literal["balanced"] | None = None
        probability: bool = False
        tol: float = 1e-3
        random_state: int | np.random.RandomState | None = None
        decision_function_shape: Literal["ovr", "ovo"] = "ovr"
        rejected_label: object = None
        cost: Any = Field(init=False)
        class_weights: Any = Field(init=False)
        probabilities: Any = Field(init=False)
        tolerance: Any = Field(init=False)
        seed: Any = Field(init=False)
        runs: Any = Field(init=False)

    _P = ParamSpec("_P")

    def _typed_like(_: Callable[_P, object]) -> Callable[[Any], Callable[Concatenate[Any, _P], None]]: ...

    _with_keywords = _typed_like(_Keywords)
else:

    def _with_keywords(init):
        """scikit-learn finds an estimator's parameters in the signature of its `__init__`."""
        first = Parameter("C", Parameter.POSITIONAL_OR_KEYWORD, default=_DEFAULTS["C"])
        rest = (Parameter(name, Parameter.KEYWORD_ONLY, default=_DEFAULTS[name]) for name in _DEFAULTS if name != "C")
        init.__signature__ = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), first, *rest])
        return init


class SVC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A support vector classifier with its scaling inside. After `fit`, `model_` is the Model to save or generate from.

    The parameters are those of `plainsvm.Settings` and its `runs`, under scikit-learn's names where it has one: `C`,
    `class_weight`, `tol`, `probability` and `random_state`. None leaves a setting at its default.

    `predict` gives `rejected_label` to a row that is doubtful, novel or outside a range in `ranges`; without that label
    such a row is an error. Unlike the generated code, it classifies rows outside a range that nobody declared.
    """

    @_with_keywords
    def __init__(self, C: float = _DEFAULTS["C"], **parameters: Any) -> None:
        for name in sorted(parameters.keys() - _DEFAULTS.keys()):
            raise TypeError(f"SVC has no parameter {name!r}")
        for name, value in (_DEFAULTS | parameters | {"C": C}).items():
            setattr(self, name, value)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        runs: ArrayLike | None = None,
    ) -> Self:
        """`runs` names each row's run: tuning then holds out whole runs, and the model gets the run alarm.

        With `one_class`, `y` may be left out, and the classes are "anomaly" and "normal".
        """
        if self.one_class and y is None:
            y = np.full(check_array(X, accept_sparse="csr").shape[0], NORMAL)
        label_column = _name_of(y, "class")
        x, labels = validate_data(self, _uniformly_named(X), y, accept_sparse="csr", dtype=np.float64, order="C")
        x = _dense(x)
        check_classification_targets(labels)
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise InputError(f"decision_function_shape must be 'ovr' or 'ovo', not {self.decision_function_shape!r}")
        classes, codes = np.unique(labels, return_inverse=True)
        if classes.dtype.kind not in "biufUO":
            raise InputError(f"the classes must be numbers, text or booleans, and not {classes.dtype}")
        truth = Categories.of(label_column, classes).take(codes)
        names = tuple(column_names(X) or (f"x{j + 1}" for j in range(x.shape[1])))
        data = Dataset(names, x, truth, _runs(runs, len(x)), _weights(sample_weight, len(x)))

        self._fitted_on_frame = hasattr(X, "columns")
        self.model_: Model = train(data, self._settings(data), advise=False)
        index = {label: k for k, label in enumerate(self.model_.classes)}
        classes = np.array(self.model_.classes) if self.one_class else classes
        self.classes_ = classes[[label in index for label in classes.tolist()]]
        self._model_index = np.array([index[label] for label in self.classes_.tolist()])
        declared = by_feature(names, self.ranges or {}, "a range")
        inputs = (
            given if j in declared or self.one_class else given.with_range(-_LARGEST_INPUT, _LARGEST_INPUT)
            for j, given in enumerate(self.model_.inputs)
        )
        self._lenient = self.model_.replace(inputs=tuple(inputs))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _settings(self, data: Dataset) -> Settings:
        values = {setting.name: getattr(self, name) for name, setting in _SETTINGS.items()}
        given = {name: value for name, value in values.items() if value is not None}
        if isinstance(self.random_state, np.random.RandomState):
            given["seed"] = self.random_state.randint(2**31)
        given["scale"] = self.scale  # None would read as "do not scale", so it is refused and not defaulted
        named_gamma = given.pop("gamma") if given.get("gamma") in ("auto", "scale") else None
        settings = settings_from(given)
        if named_gamma == "scale" and not settings.window:  # its features have a variance of 1, as for "auto"
            z = transform_of(data, settings).apply(data.x)
            return settings.replace(gamma=1 / (z.shape[1] * (z.var() or 1)))
        return settings

    def _predict(self, X: ArrayLike, runs: ArrayLike | None) -> Prediction:
        check_is_fitted(self, "model_")
        if self._fitted_on_frame:
            X = _uniformly_named(columns_by_name(X, self.model_.feature_names))
        x = _dense(validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False))
        if self.model_.window:  # one result for each window
            x = in_model_order(self.model_, Dataset(self.model_.feature_names, x, runs=_runs(runs, len(x)))).x
        if self.model_.alignment:
            return predict_runs(self._lenient, x, _runs(runs, len(x)))[0]
        return predict_rows(self._lenient, x)

    def predict(self, X: ArrayLike, runs: ArrayLike | None = None) -> NDArray[Any]:
        """A model that aligns takes all rows as one run, unless `runs` names them."""
        prediction = self._predict(X, runs)
        labels: NDArray[Any] = self.classes_[np.argsort(self._model_index)][prediction.class_index]
        rejected = np.flatnonzero(prediction.status)
        if len(rejected) == 0:
            return labels
        if self.rejected_label is None:
            why = Status(prediction.status[rejected[0]]).name.lower().replace("_", " ")
            raise InputError(f"row {rejected[0] + 1} gets no class ({why}); set rejected_label to mark such rows")
        marker = np.asarray(self.rejected_label)
        alike = (marker.dtype.kind in "biuf") == (labels.dtype.kind in "biuf")
        labels = labels.astype(np.result_type(labels, marker) if alike else object)
        labels[rejected] = self.rejected_label
        return labels

    def decision_function(self, X: ArrayLike, runs: ArrayLike | None = None) -> Floats:
        """As in scikit-learn: positive for the second of two classes, or a column for each class or pair."""
        scores = self._predict(X, runs).scores
        if not self.model_.head.pairwise:
            return scores[:, self._model_index]
        if len(self.classes_) > 2 and self.decision_function_shape == "ovr":
            return against_rest(self.model_, scores)[:, self._model_index]
        ordered = self._in_sklearn_order(scores.T).T
        return ordered[:, 0] if len(self.classes_) == 2 else ordered

    def _pair_columns(self) -> tuple[Ints, Floats]:
        """Where scikit-learn's pairs lie among the model's scores. It sorts "10" before "2", and the model does not."""
        first, second = self._model_index[np.array(self.model_.pairs).T]
        low, high, k = np.minimum(first, second), np.maximum(first, second), len(self.classes_)
        signs = np.where((first < second) == (k > 2), 1.0, -1.0)
        return low * (2 * k - low - 3) // 2 + high - 1, signs

    def _has_probabilities(self) -> bool:
        return self.objective == "logistic" or bool(
            self.probability or self.priors or self.loss_matrix or self.doubt_below
        )

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike, runs: ArrayLike | None = None) -> Floats:
        probabilities = self._predict(X, runs).probabilities
        if probabilities is None:
            raise InputError("the model was fitted without probabilities; fit it again")
        return probabilities[:, self._model_index]

    def _in_sklearn_order(self, by_score: Floats) -> Floats:
        if not self.model_.head.pairwise:
            return np.asarray(by_score[self._model_index])
        columns, signs = self._pair_columns()
        return np.asarray((by_score[columns].T * signs).T)

    @property
    def intercept_(self) -> Floats:
        return self._in_sklearn_order(self.model_.intercepts)

    @property
    def coef_(self) -> Floats:
        """The weights of a linear model on the scaled (and mapped) features, a row for each pair."""
        expansion, *specialists = self.model_.expansions
        if not expansion.kernel.is_linear or specialists:
            raise AttributeError("only a linear model without specialists has coef_")
        return self._in_sklearn_order(expansion.coefficients.T @ expansion.centres)

    @property
    def support_vectors_(self) -> Floats:
        """Scaled, as the kernel sees them."""
        expansion, *specialists = self.model_.expansions
        if expansion.kernel.is_linear or specialists:
            raise AttributeError("a linear model keeps only coef_, and specialists are in model_.expansions")
        return expansion.centres


def _dense(x: Any) -> Any:
    if not issparse(x):
        return x
    if x.shape[0] * x.shape[1] > MAX_SPARSE_CELLS:
        raise InputError(f"a sparse matrix is made dense, so it may have at most {MAX_SPARSE_CELLS:,} cells")
    return x.toarray()


def _uniformly_named(X: Any) -> Any:
    """scikit-learn refuses a frame in which only some names are text."""
    kinds = {type(name) is str for name in getattr(X, "columns", ())}
    return X.rename(columns=str) if len(kinds) > 1 else X


def _name_of(column: Any, default: str) -> str:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else default


def _runs(runs: ArrayLike | None, n_rows: int) -> Categories | None:
    if runs is None:
        return None
    if len(cells := column_or_1d(runs)) != n_rows:
        raise InputError(f"there are {n_rows} rows, but runs names {len(cells)}")
    return Categories.of(_name_of(runs, "run"), cells)


def _weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights: Floats = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but there are {n_rows} rows")
    return weights
