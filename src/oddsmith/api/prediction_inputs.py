"""Validation and encoding of another model's labels, probabilities and weights.

Labels are not normalised, because that model's columns follow their exact sorted order.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsmith.dataset.label_encoding import (
    MAX_CLASSES,
    find_affirmative_label,
    select_positive_index,
)
from oddsmith.errors import InputError, format_list
from oddsmith.factorization import factorize, find_missing, to_label_array
from oddsmith.results import Label
from oddsmith.schema import normalize_level
from oddsmith.validation.segments import Segmentation

_ROW_SUM_TOLERANCE = 0.02  # allows for probabilities that were rounded for a file
_STANDARD_PAIRS: list[list[Any]] = [[0, 1], [-1, 1], ["no", "yes"], ["No", "Yes"]]


def read_scores(
    y: Any, probabilities: Any, positive: object, classes: Any
) -> tuple[list[Label], np.ndarray, np.ndarray]:
    """Return the classes by code, each row's code, and the probabilities (1-D for two classes)."""
    distinct, codes = factorize(_to_vector(y, "y"), "y")
    labels = list(map(_to_python_label, distinct.tolist()))
    values = _validate_probabilities(probabilities, len(codes))
    class_count = 2 if values.ndim == 1 else values.shape[1]
    column_names = list(getattr(probabilities, "columns", []))
    if classes is None and len(column_names) == class_count and set(column_names) >= set(labels):
        classes = column_names
    columns = (
        _infer_classes(labels, class_count, positive)
        if classes is None
        else _validate_classes(classes, labels, class_count)
    )
    if class_count == 2:
        index = (
            _select_positive_column(columns, labels, codes, has_both_columns=values.ndim == 2)
            if positive is None
            else _find_column(positive, columns)
        )
        classes_by_code = [columns[1 - index], columns[index]]
        values = values if values.ndim == 1 else values[:, index]
    elif positive is not None:
        index = _find_column(positive, columns)
        y_true = np.array([label == columns[index] for label in labels], np.int8)[codes]
        return [f"not {columns[index]}", str(columns[index])], y_true, values[:, index]
    else:
        classes_by_code = sorted(columns)
        if classes_by_code != columns:
            values = values[:, list(map(columns.index, classes_by_code))]
    if labels != classes_by_code:
        codes = np.array(list(map(classes_by_code.index, labels)), np.int16)[codes]
    return classes_by_code, codes, values


def read_ranking_scores(scores: Any, name: str) -> np.ndarray | None:
    """Return a single column of scores that are not probabilities, and None for anything else."""
    values = _to_floats(scores, name).squeeze()
    if values.ndim != 1 or not ((values < 0) | (values > 1)).any():
        return None
    if np.isnan(values).any():
        raise InputError(f"{name} is missing in row {np.isnan(values).argmax()}.")
    return values


def read_weights(weight: Any, row_count: int) -> np.ndarray | None:
    if weight is None:
        return None
    values = _to_floats(_to_vector(weight, "weight", row_count), "weight")
    if not (values.min() >= 0 and values.max() < np.inf):
        row = np.argmin(np.isfinite(values) & (values >= 0))
        raise InputError(f"A weight must be finite and not negative; row {row} has {values[row]}.")
    if not values.any():
        raise InputError("Every weight is 0, so there are no rows to evaluate.")
    return values


def read_groups(group: Any, row_count: int) -> np.ndarray | None:
    if group is None:
        return None
    return factorize(_to_vector(group, "group", row_count), "group", sort=False)[1]


def read_segmentations(by: Any, row_count: int) -> list[Segmentation]:
    """Read a data frame, a mapping of columns, or a single column."""
    if by is None:
        return []
    if not isinstance(by, Mapping) and not hasattr(by, "columns"):
        by = {getattr(by, "name", None) or "by": by}
    segmentations = []
    for name in getattr(by, "columns", by):
        values, codes = _to_vector(by[name], "by", row_count), np.full(row_count, -1)
        is_present = ~find_missing(values)
        levels, codes[is_present] = factorize(values[is_present], "by", sort=False)
        labels = [str(_to_python_label(level)) for level in levels.tolist()]
        segmentations.append(Segmentation(str(name), labels, codes))
    return segmentations


def _to_vector(values: Any, name: str, row_count: int | None = None) -> np.ndarray:
    vector = to_label_array(values)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1 or not len(vector):
        raise InputError(f"{name} needs one value for each row, but has shape {vector.shape}.")
    if row_count is not None and len(vector) != row_count:
        raise InputError(f"y has {row_count:,} rows but {name} has {len(vector):,}.")
    return vector


def _to_floats(values: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers: {error}.") from error


def _to_python_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _validate_probabilities(probabilities: Any, row_count: int) -> np.ndarray:
    values = _to_floats(probabilities, "probabilities")
    if values.ndim != 2 or values.shape[1] <= 1:
        values = _to_vector(values, "probabilities")
    if len(values) != row_count:
        raise InputError(f"y has {row_count:,} rows but probabilities has {len(values):,}.")
    if not (values.min() >= 0 and values.max() <= 1):
        index = tuple(np.argwhere(~((values >= 0) & (values <= 1)))[0])
        raise InputError(
            f"Probabilities must lie between 0 and 1, but row {index[0]} has {values[index]}. "
            "Pass predict_proba's output, not log-odds or percentages."
        )
    if values.ndim == 2:
        if values.shape[1] > MAX_CLASSES:
            raise InputError(f"probabilities has more columns than the limit of {MAX_CLASSES:,}.")
        sums = np.einsum("ik->i", values)
        if sums.min() < 1 - _ROW_SUM_TOLERANCE or sums.max() > 1 + _ROW_SUM_TOLERANCE:
            row = np.abs(sums - 1).argmax()
            raise InputError(f"The probabilities of row {row} add up to {sums[row]:.4g}, not 1.")
    return values


def _infer_classes(labels: list[Any], class_count: int, positive: object) -> list[Label]:
    """Infer the class of each probability column from the distinct labels."""
    if len(labels) == 1 and class_count == 2:  # a batch may hold only one class
        pairs = [[False, True]] if isinstance(labels[0], bool) else _STANDARD_PAIRS
        if positive is not None and positive != labels[0]:
            pairs = [[labels[0], _to_python_label(positive)]]
        labels = next((pair for pair in pairs if labels[0] in pair), labels)
    if len(labels) != class_count:
        raise InputError(
            f"The probabilities are for {class_count} classes, but y holds {len(labels):,}: "
            f"{format_list(labels)}. Give a column for each class, and name them with "
            "classes=[...] if y lacks some."
        )
    _validate_label_types(labels)
    return sorted(labels)


def _validate_classes(classes: Any, labels: list[Any], class_count: int) -> list[Label]:
    columns = list(map(_to_python_label, classes))
    if not len(columns) == len(set(columns)) == class_count:
        raise InputError(f"classes must name each of the {class_count} classes once.")
    if unknown := [label for label in labels if label not in columns]:
        raise InputError(
            f"y holds {format_list(unknown)}, but the classes are {format_list(columns)}."
        )
    _validate_label_types(columns)
    return columns


def _validate_label_types(labels: list[Any]) -> None:
    if not any(all(isinstance(x, label_type) for x in labels) for label_type in (str, int | float)):
        raise InputError(f"Labels must be all text or all numbers, but are {labels[:8]}.")


def _select_positive_column(
    columns: list[Label], labels: list[Any], codes: np.ndarray, has_both_columns: bool
) -> int:
    keys = list(map(normalize_level, columns))
    if find_affirmative_label(keys) is None and not has_both_columns:
        raise InputError(
            f"Say which of {format_list(columns)} these are the probabilities of, "
            f"as in positive={columns[1]!r}."
        )
    counts = [np.count_nonzero(codes == labels.index(x)) if x in labels else 0 for x in columns]
    return select_positive_index(keys, np.array(counts))


def _find_column(positive: object, columns: list[Label]) -> int:
    if positive in columns:
        return columns.index(positive)
    keys = list(map(normalize_level, columns))
    if keys.count(normalize_level(positive)) != 1:
        raise InputError(
            f"positive={positive!r} is not one of the classes: {format_list(columns)}."
        )
    return keys.index(normalize_level(positive))
