"""Encoding an array of labels as integer codes, without sorting the rows."""

from typing import Any

import numpy as np

from oddsmith.errors import InputError, format_list


def to_label_array(values: Any) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        return np.array(values, object)  # otherwise NaN among strings would become "nan"
    return array


def factorize(values: np.ndarray, name: str, sort: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values of a 1-D array, and each row's index into them.

    They are in sorted order, except that objects are in order of appearance unless `sort`.
    A missing value is an error, in which the array is called `name`.
    """
    if values.dtype == object:
        return _factorize_objects(values.tolist(), name, sort)
    if binary := _factorize_binary(values):
        return binary
    distinct = np.unique(values)
    if (distinct != distinct).any():  # NaN or NaT
        raise _make_missing_error(name, int((values != values).argmax()))
    return distinct, np.searchsorted(distinct, values)


def find_missing(values: np.ndarray) -> np.ndarray:
    """Return a mask of the values that `factorize` rejects as missing."""
    if values.dtype == object:
        return np.fromiter(map(_is_missing, values), bool, len(values))
    return values != values


def _is_missing(value: object) -> bool:
    # Comparing NA, the missing value of pandas, gives NA.
    return value is None or type(value == value) not in (bool, np.bool) or value != value


def _factorize_binary(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Encode with two comparisons if there are exactly two values; otherwise return None."""
    if not len(values):
        return None
    first, is_first = values[0], values == values[0]
    other = values[is_first.argmin()]
    is_other = values == other
    if other == first or np.count_nonzero(is_first) + np.count_nonzero(is_other) < len(values):
        return None
    pair, is_larger = ([first, other], is_other) if other > first else ([other, first], is_first)
    return np.array(pair, values.dtype), is_larger.view(np.int8)


def _factorize_objects(values: list[Any], name: str, sort: bool) -> tuple[np.ndarray, np.ndarray]:
    try:
        distinct = list(dict.fromkeys(values))
        for value in distinct:
            if _is_missing(value):
                raise _make_missing_error(name, [item is value for item in values].index(True))
        if sort:
            distinct.sort()
    except TypeError:
        type_names = format_list(sorted({type(value).__name__ for value in values}))
        raise InputError(f"{name} must be all text or all numbers, but has {type_names}.") from None
    codes = {value: code for code, value in enumerate(distinct)}
    return np.fromiter(distinct, object), np.fromiter(map(codes.get, values), np.int32, len(values))


def _make_missing_error(name: str, row: int) -> InputError:
    return InputError(f"{name} contains NaN or another missing label in row {row}.")
