"""Prediction and fitted attributes, shared by the linear estimators."""

from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from oddsmith.blocks.device import DeviceMatrix, to_host
from oddsmith.estimators.input_validation import (
    get_feature_names,
    is_dask_collection,
    is_native_matrix,
    validate_matrix,
)
from oddsmith.estimators.parameters import ArrayInput
from oddsmith.estimators.prediction import (
    LogitTransform,
    compute_log_probabilities,
    convert_to_probabilities,
    predict_matrix,
    select_labels,
    squeeze_binary,
)

if TYPE_CHECKING:
    from sklearn import linear_model


class LinearClassifier(ClassifierMixin, BaseEstimator):
    classes_: np.ndarray
    coef_: Any
    intercept_: np.ndarray
    n_iter_: np.ndarray

    def decision_function(self, X: ArrayInput, offset: ArrayInput | None = None) -> Any:
        """Compute the logits.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            Any type that `fit` accepts.
        offset : array of shape (n_samples,) or (n_samples, n_classes), optional
            Added to the logits, as in `fit`.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_classes)
            With two classes, the log-odds of `classes_[1]`.
        """
        return self._transform_logits(squeeze_binary, X, offset)

    def predict(self, X: ArrayInput, offset: ArrayInput | None = None) -> Any:
        """Predict the most probable label. A tie goes to the first of `classes_`.

        Parameters
        ----------
        X, offset
            As in `decision_function`.

        Returns
        -------
        array of shape (n_samples,)
        """
        select = partial(select_labels, getattr(self, "classes_", np.empty(0)))
        return self._transform_logits(select, X, offset)

    def predict_proba(self, X: ArrayInput, offset: ArrayInput | None = None) -> Any:
        """Predict the probability of each of `classes_`.

        Parameters
        ----------
        X, offset
            As in `decision_function`.

        Returns
        -------
        array of shape (n_samples, n_classes)
        """
        return self._transform_logits(convert_to_probabilities, X, offset)

    def predict_log_proba(self, X: ArrayInput, offset: ArrayInput | None = None) -> Any:
        """Predict log-probabilities, which stay finite where a probability underflows to 0.

        Parameters
        ----------
        X, offset
            As in `decision_function`.

        Returns
        -------
        array of shape (n_samples, n_classes)
        """
        return self._transform_logits(compute_log_probabilities, X, offset)

    def score(self, X: ArrayInput, y: ArrayInput, sample_weight: ArrayInput | None = None) -> float:
        """Compute the accuracy.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        y, predicted, weight = map(to_host, (y, self.predict(X), sample_weight))
        return float(accuracy_score(y, predicted, sample_weight=weight))

    def sparsify(self) -> Self:
        """Convert `coef_` to a sparse array."""
        check_is_fitted(self)
        self.coef_ = sp.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Convert `coef_` to a NumPy array."""
        self.coef_ = self._stack_coefficients()[:-1].T
        return self

    def to_sklearn(self) -> linear_model.LogisticRegression:
        """Convert to scikit-learn's own class, for tools that dispatch on it, such as skl2onnx.

        Returns
        -------
        sklearn.linear_model.LogisticRegression
            A fitted model with the same predictions. It also has the same penalty, but no
            `penalty_factor` and no `offset`, which scikit-learn does not support.
        """
        from sklearn import linear_model

        coef, parameters = self._stack_coefficients(), self.get_params(deep=False)
        C, l1_ratio = self._get_fitted_penalty()
        model = linear_model.LogisticRegression(
            alpha=1 / float(C),
            l1_ratio=l1_ratio,
            fit_intercept=parameters["fit_intercept"],
            class_weight=parameters["class_weight"],
        )
        model.coef_, model.intercept_ = coef[:-1].T.copy(), coef[-1].copy()
        model.n_iter_ = np.array([self.n_iter_.max()], np.int32)
        for name in vars(self).keys() & {"classes_", "n_features_in_", "feature_names_in_"}:
            setattr(model, name, copy(getattr(self, name)))
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _get_fitted_penalty(self) -> tuple[float, float]:
        """Return C and l1_ratio."""
        raise NotImplementedError

    def _set_fitted_attributes(self, X: Any, classes: np.ndarray, coef: np.ndarray) -> None:
        if is_native_matrix(X):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            validate_data(self, _get_metadata(X), skip_check_array=True)
        self.classes_ = classes
        self.coef_, self.intercept_ = coef[:-1].T.copy(), coef[-1].copy()

    def _stack_coefficients(self) -> np.ndarray:
        """Return the coefficients in the solver's layout. Not cached: users assign to `coef_`."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        weights = np.atleast_2d(self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_)
        coef = np.empty((weights.shape[1] + 1, len(weights)))
        coef[:-1], coef[-1] = weights.T, self.intercept_
        return coef

    def _transform_logits(self, transform: LogitTransform, X: Any, offset: Any) -> Any:
        coef = self._stack_coefficients()
        if is_dask_collection(X):
            from oddsmith.blocks.dask_collections import map_rows

            validate_data(self, _get_metadata(X), reset=False, skip_check_array=True)
            template = transform(np.zeros((1, coef.shape[1])))
            return map_rows(partial(_predict_partition, transform, coef), template, X, offset)
        matrix = X if isinstance(X, DeviceMatrix) else validate_matrix(X)
        has_names = hasattr(self, "feature_names_in_")
        if has_names or not is_native_matrix(X) or X.shape[1] != len(coef) - 1:
            validate_data(self, _get_metadata(X), reset=False, skip_check_array=True)
        return predict_matrix(transform, coef, matrix, offset, get_feature_names(X))


def _get_metadata(X: Any) -> Any:
    """Return an object with X's column count and names, without computing a Dask collection."""
    if not is_dask_collection(X):
        return X
    return X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))


def _predict_partition(transform: LogitTransform, coef: np.ndarray, X: Any, offset: Any) -> Any:
    matrix = validate_matrix(X, min_rows=0)
    return predict_matrix(transform, coef, matrix, offset, get_feature_names(X))
