"""`TabularClassifier`: the model of `oddsmith.fit` as a scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from oddsmith.api.model import Model
from oddsmith.api.training_job import TrainingJob, pop_model_options
from oddsmith.dataset.dataset import open_dataset
from oddsmith.dataset.label_encoding import LabelEncoding, select_positive_index
from oddsmith.dataset.options import (
    ColumnNames,
    ColumnPairs,
    DatasetOptions,
    MissingCodes,
    parse_column_list,
)
from oddsmith.diagnostics import warn
from oddsmith.errors import InputError, Parameter, format_list
from oddsmith.estimators.input_validation import validate_row_values
from oddsmith.estimators.labels import encode_labels, validate_class_count
from oddsmith.results import Label
from oddsmith.schema import normalize_level

# `y` is passed as indices into `classes_`, because a table's reader would merge labels that
# differ only in case, and take a label such as "NA" for a missing value.
_TARGET_COLUMN, _WEIGHT_COLUMN = "(class index)", "(sample_weight)"


class TabularClassifier(ClassifierMixin, BaseEstimator):
    """An additive model with pairwise interactions, fitted to a raw DataFrame.

    This is the model of `oddsmith.fit`, without its cross-validation. It needs no preprocessing:
    columns may hold numbers, categories, dates or text, with missing values.

    Parameters
    ----------
    positive : label, optional
        Of two classes, the one that `increasing`, `decreasing` and `model_` refer to. Defaults to
        1, true or yes if the labels are such a pair, and otherwise to the rarer class.
    features, ignore, numeric, categorical, text, exact, weight : optional
        The choice of columns and their types, as in `oddsmith.fit`.
    interactions, pair, increasing, decreasing, linear, binned, l1_ratio, C : optional
        The form of the model, as in `oddsmith.fit`.
    decimal, date_format, missing : optional
        How to read the cells, as in `oddsmith.fit`.
    seed : int, default 0
        The seed of the row sample that a large table is tuned on.

    Attributes
    ----------
    classes_ : ndarray of shape (class_count,)
    model_ : Model
        The fitted model, for `save`, `to_sql`, `contributions` and `reasons`. Its `evaluation`
        is of the training rows.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined if `X` has string column names.

    Notes
    -----
    The columns of a DataFrame are matched by name, so their order may change after `fit`. The
    columns of an array are named "x0", "x1" and so on.

    Examples
    --------
    >>> import pandas as pd
    >>> from oddsmith import TabularClassifier
    >>> X = pd.DataFrame({"plan": ["basic", "plus"] * 20, "age": [31, 45, None, 52] * 10})
    >>> classifier = TabularClassifier().fit(X, ["left", "stayed"] * 20)
    >>> classifier.predict(X[:2]).tolist()
    ['left', 'stayed']
    """

    def __init__(
        self,
        *,
        positive: Label | None = None,
        features: ColumnNames | None = None,
        ignore: ColumnNames | None = None,
        numeric: ColumnNames | None = None,
        categorical: ColumnNames | None = None,
        text: ColumnNames | None = None,
        exact: ColumnNames | None = None,
        weight: str | None = None,
        interactions: int | None = None,
        pair: ColumnPairs | None = None,
        increasing: ColumnNames | None = None,
        decreasing: ColumnNames | None = None,
        linear: bool = False,
        binned: bool = False,
        l1_ratio: float = 0.0,
        C: float | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        missing: MissingCodes | None = None,
        seed: int = 0,
    ) -> None:
        self.positive = positive
        self.features = features
        self.ignore = ignore
        self.numeric = numeric
        self.categorical = categorical
        self.text = text
        self.exact = exact
        self.weight = weight
        self.interactions = interactions
        self.pair = pair
        self.increasing = increasing
        self.decreasing = decreasing
        self.linear = linear
        self.binned = binned
        self.l1_ratio = l1_ratio
        self.C = C
        self.decimal = decimal
        self.date_format = date_format
        self.missing = missing
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame, Arrow table or array of shape (row_count, column_count)
        y : array-like of shape (row_count,)
        sample_weight : array-like of shape (row_count,), optional
            Sampling weights. Their scale has no effect: they are not repeat counts.

        Returns
        -------
        self
        """
        table = self._validate_table(X, reset=True)
        classes, codes = encode_labels(y)
        check_consistent_length(X, codes)
        validate_class_count(classes, len(codes))
        keywords = self.get_params()
        model_options = pop_model_options(keywords)
        keywords["positive"] = self._select_positive_code(classes.tolist(), codes)
        categorical = () if self.categorical is None else parse_column_list(self.categorical)
        keywords["categorical"] = [*categorical, _TARGET_COLUMN]
        added_columns = {_TARGET_COLUMN: codes.astype(np.int32)}
        if sample_weight is not None:
            if self.weight is not None:
                raise InputError(t"Give sample_weight or {Parameter('weight')}, not both.")
            weight = validate_row_values(sample_weight, "sample_weight", len(codes))
            if not weight.any():
                raise InputError("Every sample_weight is zero, so there are no rows to fit.")
            added_columns[_WEIGHT_COLUMN], keywords["weight"] = weight, _WEIGHT_COLUMN

        options = DatasetOptions.from_keywords(target=_TARGET_COLUMN, **keywords)
        with open_dataset(_add_columns(table, added_columns), options) as dataset:
            # A class whose rows all have weight 0 is absent from the model.
            self._class_indices = np.array(dataset.labels.classes)
            classes_by_code = classes[np.array(dataset.labels.classes_by_code)].tolist()
            labels = _make_label_encoding(getattr(y, "name", None), classes_by_code)
            artifact = TrainingJob(dataset, model_options).run_without_validation(labels)
        artifact.weight, artifact.evaluation.command = self.weight, f"{self!r}.fit(X, y)"
        self.classes_, self.model_ = classes, Model(artifact)
        warn(artifact.evaluation.diagnostics)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities, with a column for each of `classes_`."""
        check_is_fitted(self)
        modelled = self.model_.predict_proba(self._validate_table(X, reset=False))
        probabilities = np.zeros((len(modelled), len(self.classes_)))
        probabilities[:, self._class_indices] = modelled
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[indices]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _validate_table(self, X: Any, reset: bool) -> Any:
        """Return a DataFrame as it is, and an array as a dict of named columns."""
        if reset:
            self._matches_by_name = nw.dependencies.is_into_dataframe(X)
        if self._matches_by_name and nw.dependencies.is_into_dataframe(X):
            if reset:
                validate_data(self, X, skip_check_array=True)
                self._column_names = list(map(str, nw.from_native(X).columns))
            return X
        array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        if reset:
            self._column_names = [f"x{index}" for index in range(array.shape[1])]
        return dict(zip(self._column_names, array.T, strict=True))

    def _select_positive_code(self, classes: list[Any], codes: np.ndarray) -> int | None:
        if self.positive is None:
            keys = list(map(normalize_level, classes))
            return select_positive_index(keys, np.bincount(codes)) if len(classes) == 2 else None
        if len(classes) != 2 or self.positive not in classes:
            raise InputError(
                t"{Parameter('positive', self.positive)} must be one of two classes, but y has "
                t"{format_list(classes)}."
            )
        return classes.index(self.positive)


def _add_columns(table: Any, columns: dict[str, np.ndarray]) -> Any:
    if isinstance(table, dict):
        return table | columns
    frame = nw.from_native(table, eager_only=True)
    added = (nw.new_series(name, columns[name], backend=frame.implementation) for name in columns)
    return frame.with_columns(added).to_native()


def _make_label_encoding(target: object, classes_by_code: Iterable[object]) -> LabelEncoding:
    labels = [x if isinstance(x, int | float | str) else str(x) for x in classes_by_code]
    raw_labels, keys = list(map(str, labels)), list(map(normalize_level, labels))
    keys = keys if len(set(keys)) == len(keys) else raw_labels
    codes = {key: code for code, key in enumerate(keys)}
    return LabelEncoding(str(target or "y"), labels, raw_labels, codes)
