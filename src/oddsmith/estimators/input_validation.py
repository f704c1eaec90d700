"""Validation of X, y, sample_weight and offset, and their conversion to blocks."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn.utils.validation import check_array

from oddsmith.blocks import Block, BlockSource, Matrix, MemorySource
from oddsmith.blocks.device import DeviceMatrix, is_device_array, to_host
from oddsmith.errors import InputError
from oddsmith.estimators.labels import compute_class_weights, encode_labels, validate_class_count
from oddsmith.estimators.parameters import ClassWeight

_FLOAT_DTYPES = (np.float64, np.float32)
_NATIVE_TYPES = (np.ndarray, csr_array, csr_matrix)


def is_dask_collection(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def is_native_matrix(X: Any) -> bool:
    """Return True if X can skip scikit-learn's validation, which takes longer than a small fit."""
    return type(X) in _NATIVE_TYPES and X.ndim == 2 and X.dtype in _FLOAT_DTYPES and all(X.shape)


def get_feature_names(X: Any) -> Any:
    return getattr(X, "columns", None)


def validate_matrix(X: Any, min_rows: int = 1) -> Matrix:
    """Convert X. NaN and infinity are detected later, in the solver's sums, at no extra cost."""
    if is_native_matrix(X):
        return Matrix.from_array(X)
    if is_device_array(X):
        return DeviceMatrix(X)
    try:
        array = check_array(
            X,
            accept_sparse="csr",
            dtype=_FLOAT_DTYPES,
            ensure_all_finite=False,
            ensure_min_samples=min_rows,
            input_name="X",
        )
    except ValueError:
        for name in getattr(X, "columns", ()):
            _validate_numeric_column(name, X[name])
        raise
    return Matrix.from_array(array)


def _validate_numeric_column(name: Any, column: Any) -> None:
    try:
        np.asarray(column, float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"X must be numeric, but column {name!r} is not ({error}). Encode it, or use "
            "oddsmith.fit, which accepts raw tables."
        ) from None


def validate_row_values(values: Any, name: str, row_count: int) -> np.ndarray:
    """Return `values` as finite floats of length `row_count`. A scalar is broadcast."""
    values = np.asarray(to_host(values), float)
    if values.ndim == 0:
        values = np.full(row_count, values)
    if len(values) != row_count:
        raise InputError(f"X has {row_count:,} rows, but {name} has {len(values):,}.")
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(values))[0, 0]
        raise InputError(f"{name} contains NaN or infinity, first in row {row}.")
    return values


def validate_offset_shape(offset: np.ndarray, output_count: int) -> None:
    if (offset.shape[1:] or (1,)) != (output_count,):
        expected = "one value per row" if output_count == 1 else f"{output_count} columns"
        raise InputError(f"offset must have {expected}, but its shape is {offset.shape}.")


class EncodedPartition(NamedTuple):
    """A block whose codes index `labels`, the distinct labels of this partition alone."""

    labels: np.ndarray
    block: Block

    @classmethod
    def from_arrays(cls, X: Any, y: Any, weight: Any, offset: Any, min_rows: int = 1) -> Self:
        if getattr(X, "is_cpu", False) and X.is_floating_point() and X.itemsize >= 4:
            X = to_host(X)  # A view of the PyTorch tensor, which the compiled kernels read faster.
        matrix = validate_matrix(X, min_rows)
        row_count = matrix.shape[0]
        labels, codes = encode_labels(y)
        if len(codes) != row_count:
            raise InputError(f"X has {row_count:,} rows, but y has {len(codes):,}.")
        if weight is not None:
            weight = validate_row_values(weight, "sample_weight", row_count)
            if weight.ndim != 1:
                raise InputError(f"sample_weight must be 1D, but its shape is {weight.shape}.")
            if weight.min(initial=0) < 0:
                raise InputError(f"sample_weight is negative in row {weight.argmin()}.")
        if offset is not None:
            offset = validate_row_values(offset, "offset", row_count)
        return cls(labels, Block(matrix, codes, weight, offset))

    def finalize_classes(self, class_weight: ClassWeight) -> tuple[np.ndarray, Block]:
        """Return the classes and the recoded block, if this is the only partition."""
        block = self.block
        if class_weight is None and block.weight is None and block.offset is None:
            validate_class_count(self.labels, len(block))
            return self
        classes, class_weights = _resolve_classes([self.sum_label_weights()], class_weight)
        validate_class_count(classes, len(block))
        return classes, self.recode(classes, class_weights)

    def sum_label_weights(self) -> tuple[np.ndarray, np.ndarray]:
        return self.labels, np.bincount(self.block.y, self.block.weight, len(self.labels))

    def recode(self, classes: np.ndarray, class_weights: np.ndarray) -> Block:
        """Return the block with codes that index `classes`, and `class_weights` applied."""
        block = self.block
        y, weight = block.y, block.weight
        if not np.array_equal(self.labels, classes):
            # A label that is not a class gets weight 0 and an arbitrary code.
            codes = np.searchsorted(classes, self.labels) % len(classes)
            is_class = classes[codes] == self.labels
            weight = weight if is_class.all() else is_class[y] * (1 if weight is None else weight)
            y = codes.astype(np.int32)[y]
        if (class_weights != 1).any():
            weight = class_weights[y] * (1 if weight is None else weight)
        if block.offset is not None:
            validate_offset_shape(block.offset, 1 if len(classes) == 2 else len(classes))
        return Block(block.matrix, y, weight, block.offset)


def _resolve_classes(
    label_totals: list[tuple[np.ndarray, np.ndarray]], class_weight: ClassWeight
) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels with positive total weight in any partition, and their class weights."""
    if not (label_totals := [pair for pair in label_totals if len(pair[0])]):
        raise InputError("X has no rows.")
    all_labels, all_totals = map(np.concatenate, zip(*label_totals, strict=True))
    labels, codes = np.unique(all_labels, return_inverse=True)
    totals = np.bincount(codes, all_totals)
    class_weights = compute_class_weights(class_weight, labels, totals)
    if not (is_present := totals * class_weights > 0).any():
        raise InputError("Every row's weight is zero.")
    return labels[is_present], class_weights[is_present]


@dataclass(frozen=True)
class TrainingData:
    """Validated input for the solver."""

    source: BlockSource
    classes: np.ndarray
    feature_names: Any  # for error messages; None unless X is a data frame

    @classmethod
    def from_arrays(
        cls, X: Any, y: Any, weight: Any, offset: Any, class_weight: ClassWeight
    ) -> Self:
        if not is_dask_collection(X):
            partition = EncodedPartition.from_arrays(X, y, weight, offset)
            classes, block = partition.finalize_classes(class_weight)
            return cls(MemorySource([block]), classes, get_feature_names(X))
        from oddsmith.blocks.dask_collections import PersistedPartitions

        encode = partial(EncodedPartition.from_arrays, min_rows=0)
        partitions = PersistedPartitions.from_collections(encode, X, y, weight, offset)
        label_totals = partitions.gather_results(EncodedPartition.sum_label_weights)
        classes, class_weights = _resolve_classes(label_totals, class_weight)
        recode = partial(EncodedPartition.recode, classes=classes, class_weights=class_weights)
        source = partitions.to_source(recode)
        validate_class_count(classes, source.row_count)
        return cls(source, classes, get_feature_names(X))
