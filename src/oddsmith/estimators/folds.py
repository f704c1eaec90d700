"""Cross-validation folds that train on X without copying it."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing, indexable

from oddsmith.blocks import Block, MemorySource, map_ordered
from oddsmith.blocks.device import DeviceMatrix, is_device_array, to_host
from oddsmith.errors import InputError
from oddsmith.estimators.base import LinearClassifier
from oddsmith.estimators.input_validation import EncodedPartition, TrainingData, get_feature_names
from oddsmith.estimators.parameters import ClassWeight
from oddsmith.estimators.prediction import LogitTransform
from oddsmith.solver import compute_losses

type Scoring = str | Callable[..., float] | None

_DEFAULT_FOLD_COUNT = 5
_MIN_SKIPPED_BYTES = 2**22
# A smaller X leaves folds bound by the GIL. A larger one fills the cores with each single pass.
_CONCURRENT_FOLD_BYTES = range(2**21, 2**28)


class CrossValidationData:
    def __init__(self, X: Any, y: Any, weight: Any, offset: Any, class_weight: ClassWeight) -> None:
        (self.X,) = indexable(X)
        partition = EncodedPartition.from_arrays(self.X, y, weight, offset)
        self.labels, self.codes = partition.labels, partition.block.y
        classes, self.block = partition.finalize_classes(class_weight)
        self.all_rows = TrainingData(MemorySource([self.block]), classes, get_feature_names(X))
        # Rows whose label has zero total weight, and so is not a class, are not scored.
        self.is_scored = np.isin(partition.labels, classes)[self.codes]

    def split_folds(self, cv: Any, params: dict[str, Any]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the training and test indices of each fold."""
        if cv is None:
            cv = int(np.clip(np.bincount(self.codes).max(), 2, _DEFAULT_FOLD_COUNT))
        if isinstance(cv, Integral):
            return list(StratifiedKFold(cv).split(self.X, self.codes))
        return list(check_cv(cv).split(self.X, self.labels[self.codes], **params))

    def run_tasks[T](self, tasks: list[Callable[[], T]]) -> Iterator[T]:
        """Run one task for each fold, concurrently if that hides the solver's serial steps."""
        if self.block.matrix.nbytes in _CONCURRENT_FOLD_BYTES:
            return map_ordered(tasks)
        return (task() for task in tasks)

    def select_training_rows(self, rows: np.ndarray) -> TrainingData:
        """Return the data with weight 0 outside `rows`."""
        block = self.block
        weight = np.bincount(np.arange(len(block))[rows], minlength=len(block)).astype(float)
        if block.weight is not None:
            weight *= block.weight
        if not weight.any():
            raise InputError("A fold of cv has no training rows. Use fewer folds.")
        block = Block(block.matrix, block.y, weight, block.offset)
        return replace(self.all_rows, source=MemorySource(_skip_zero_weight_range(block, weight)))

    def score_coefficients(
        self, scoring: Scoring, coefs: list[np.ndarray], rows: np.ndarray, params: dict[str, Any]
    ) -> list[float]:
        """Return the score of each of `coefs` on `rows`. Higher is better."""
        row_count, classes = len(self.block), self.all_rows.classes
        rows = np.arange(row_count)[rows]
        rows = rows[self.is_scored[rows]]
        arrays = {name: np.asarray(to_host(value)) for name, value in params.items()}
        params = params | {k: a[rows] for k, a in arrays.items() if a.shape[:1] == (row_count,)}
        test = self.block.take(rows)
        if scoring == "neg_log_loss":
            weight = params.get("sample_weight")
            weight = weight if isinstance(weight, np.ndarray) else None
            source = MemorySource([Block(test.matrix, test.y, weight, test.offset)])
            total_weight = len(rows) if weight is None else weight.sum()
            return list(-compute_losses(source, coefs) / (total_weight or 1))
        # A named scorer gets codes, so that the second class is positive whatever its label.
        # A callable gets the labels, since it may refer to one.
        classes = classes if callable(scoring) else np.arange(len(classes))
        scorer = _get_fold_scorer(scoring, classes)
        if not is_device_array(self.X):
            X = _safe_indexing(self.X, rows)
        else:  # scikit-learn's scorers only pass X on to the model, so they need no copy of it.
            X = DeviceMatrix(self.X).take(rows)
            X = X if hasattr(scorer, "_score_func") else X.read_rows(slice(None))
        models = (ScoredModel.from_coefficients(X, classes, coef, test.offset) for coef in coefs)
        return [scorer(model, X, classes[test.y], **params) for model in models]


def _get_fold_scorer(scoring: Scoring, classes: np.ndarray) -> Callable[..., float]:
    """Return the scorer, with `labels=classes` if its metric takes it: a fold may lack a class."""
    scorer = get_scorer(scoring or "accuracy")
    # Scorers have no public way to add a keyword. scikit-learn's own class reads the same fields.
    if hasattr(scorer, "_score_func") and "labels" in signature(scorer._score_func).parameters:
        scorer = copy(scorer)
        scorer._kwargs = {"labels": classes} | scorer._kwargs
    return scorer


def _skip_zero_weight_range(block: Block, weight: np.ndarray) -> list[Block]:
    """Return views on either side of the longest range of rows with weight 0."""
    edges = np.r_[-1, np.flatnonzero(weight), len(block)]
    longest = np.diff(edges).argmax()
    start, stop = int(edges[longest]) + 1, int(edges[longest + 1])
    if block.matrix.nbytes * (stop - start) / len(block) < _MIN_SKIPPED_BYTES:
        return [block]
    views = block.take(slice(0, start)), block.take(slice(stop, len(block)))
    return [view for view in views if len(view)]


class ScoredModel(LinearClassifier):
    """A fitted model for a scorer: it predicts on the host, and adds the test rows' offset."""

    _offset: np.ndarray | None

    @classmethod
    def from_coefficients(cls, X: Any, classes: np.ndarray, coef: np.ndarray, offset: Any) -> Any:
        model = cls()
        model._set_fitted_attributes(X, classes, coef)
        model._offset = offset
        return model

    def _transform_logits(self, transform: LogitTransform, X: Any, offset: Any) -> Any:
        return to_host(super()._transform_logits(transform, X, self._offset))
