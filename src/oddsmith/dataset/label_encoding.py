"""The classes of a target column, their integer codes, and the choice of the positive class."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError, Parameter, format_list, suggest_name
from oddsmith.results import Label
from oddsmith.schema import (
    BOOLEAN_TOKENS,
    CategoricalColumn,
    LevelCounts,
    find_level_key,
    normalize_level,
)

MAX_CLASSES = 5_000
MAX_PLAUSIBLE_CLASSES = 20  # with more distinct values, a column may not hold labels
MIN_CLASS_ROWS = 30  # with fewer, a confidence interval for recall can be 35 points wide
MISSING_CODE, _UNKNOWN_CODE = -1, -2

_MIN_NUMERIC_FRACTION = 0.9  # of distinct values, for a target to count as numeric
_MAX_INDEX_RATIO = 1.02  # of the largest value to the value count, in consecutive class indices
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?")


class LabelEncoding(Struct):
    """Codes follow sorted order, except that the positive one of two classes has code 1."""

    target: str
    classes_by_code: list[Label]
    raw_labels: list[str]  # by code, as written in the training table
    codes: dict[str, int]  # by level key

    def __post_init__(self) -> None:
        count = len(self.classes_by_code)
        if len(self.raw_labels) != count or set(self.codes.values()) != set(range(count)):
            raise ValueError("classes_by_code, raw_labels and codes are inconsistent")

    @property
    def classes(self) -> list[Label]:
        return [self.classes_by_code[code] for code in self.order]

    @property
    def order(self) -> list[int]:
        """The codes of the classes in sorted order."""
        return sorted(range(len(self.classes_by_code)), key=self.classes_by_code.__getitem__)

    @property
    def positive(self) -> Label | None:
        return self.classes_by_code[1] if len(self.classes_by_code) == 2 else None

    @property
    def probability_columns(self) -> dict[str, int]:
        """The class code of each probability column that a prediction has, by its name."""
        if self.positive is not None:
            return {"probability": 1}
        return {f"probability_{label}": code for code, label in enumerate(self.raw_labels)}

    def encode(self, column: CategoricalColumn) -> np.ndarray:
        """Return each row's class code, or MISSING_CODE. An unknown label is an error."""
        codes = [self.codes.get(key, _UNKNOWN_CODE) for key in column.keys]
        y = np.array([*codes, MISSING_CODE], np.int32)[column.codes]
        if not (y == _UNKNOWN_CODE).any():
            return y
        unknown = [column.raw_labels[code] for code in np.unique(column.codes[y == _UNKNOWN_CODE])]
        has_full_stop = all(normalize_level(label.rstrip(".")) in self.codes for label in unknown)
        raise InputError(
            f"Column {self.target!r} holds {format_list(unknown)}, but the classes are "
            f"{format_list(self.classes)}. "
            + ("Remove the full stop that ends them." if has_full_stop else "Correct those labels.")
        )


def infer_label_encoding(
    target: str, counts: LevelCounts, positive: Sequence[object] = (), is_boolean: bool = False
) -> LabelEncoding:
    """Encode a column's labels. Among three or more, `positive` is pooled against the rest."""
    totals = counts.get_totals()
    if len(totals) < 2:
        content = f"only {format_list(map(counts.get_display_label, totals))}"
        content += f" and {counts.missing_count:,} missing values" * bool(counts.missing_count)
        raise InputError(
            t"Column {target!r} holds {content}, and a classifier needs more than one class. "
            t"Check {Parameter('target')}."
        )
    values = _parse_labels(counts, is_boolean)
    keys = sorted(totals, key=values.__getitem__)
    positive_keys = {_resolve_positive_key(label, target, counts) for label in positive}
    if len(positive_keys) == len(keys):
        raise InputError(
            t"{Parameter('positive')} names every label of {target!r}, which leaves one class."
        )
    if positive_keys and len(keys) > 2:
        pooled = " or ".join(counts.get_display_label(key) for key in keys if key in positive_keys)
        names = ["other" if pooled != "other" else "not other", pooled]
        codes = {key: int(key in positive_keys) for key in keys}
        return LabelEncoding(target, [*names], names, codes)
    if len(keys) > MAX_CLASSES:
        raise InputError(
            f"Column {target!r} has {len(keys):,} distinct labels; the limit is {MAX_CLASSES:,}."
        )
    if len(keys) == 2:
        default_key = keys[select_positive_index(keys, [totals[key] for key in keys])]
        keys.sort(key=(positive_keys or {default_key}).__contains__)
    return LabelEncoding(
        target,
        [values[key] for key in keys],
        list(map(counts.get_display_label, keys)),
        {key: code for code, key in enumerate(keys)},
    )


def select_positive_index(keys: Sequence[str], counts: Sequence[float] | np.ndarray) -> int:
    """Choose the positive of two sorted classes: the affirmative, the rarer, or else the second."""
    affirmative = find_affirmative_label(keys)
    return keys.index(affirmative) if affirmative else int(counts[1] <= counts[0])


def find_affirmative_label(keys: Sequence[str]) -> str | None:
    """Return the key that means yes, if the level keys are a pair such as 0/1, -1/1 or no/yes."""
    by_value = {0 if key == "-1" else BOOLEAN_TOKENS.get(key): key for key in keys}
    return by_value[1] if len(keys) == 2 and by_value.keys() == {0, 1} else None


def validate_discrete_target(target: str, counts: LevelCounts) -> None:
    """Reject a target that holds measurements or identifiers."""
    totals = counts.get_totals()
    numbers = [float(key) for key in totals if _NUMBER.fullmatch(key)]
    is_mostly_unique = len(totals) > sum(totals.values()) / 2
    has_many_values = len(totals) > MAX_PLAUSIBLE_CLASSES
    if len(numbers) > _MIN_NUMERIC_FRACTION * len(totals):
        is_integer = all(number.is_integer() for number in numbers)
        max_index = _MAX_INDEX_RATIO * len(numbers)
        is_index = is_integer and min(numbers) in (0, 1) and max(numbers) <= max_index
        is_continuous = not is_integer and len(totals) > 3 and is_mostly_unique
        is_invalid = is_continuous or (has_many_values and (is_mostly_unique or not is_index))
        description = "a measurement"
    else:
        is_invalid = has_many_values and is_mostly_unique
        description = "an identifier or a measurement"
    if is_invalid:
        examples = format_list(map(counts.get_display_label, list(totals)[:3]))
        raise InputError(
            t"Column {target!r} looks like {description}, not a label: it has {len(totals):,} "
            t"distinct values, such as {examples}. Oddsmith predicts a row's class. Check "
            t"{Parameter('target')}, or use {Parameter('categorical', target)} if each value "
            t"is a class."
        )


def check_class_counts(y: np.ndarray, classes_by_code: list[Label]) -> list[Diagnostic]:
    """Report the classes that have fewer than MIN_CLASS_ROWS evaluated rows."""
    counts = np.bincount(y, minlength=len(classes_by_code)).tolist()
    small = {str(x): n for x, n in zip(classes_by_code, counts, strict=True) if n < MIN_CLASS_ROWS}
    values = {"row_counts": small, "minimum": MIN_CLASS_ROWS, "class_count": len(counts)}
    return [Diagnostic("small_classes", values=values)] if small else []


def _parse_labels(counts: LevelCounts, is_boolean: bool) -> dict[str, Label]:
    """Map each level key to its Python value. Numbers stay numbers, so 9 sorts before 10."""
    keys = list(counts.counts)
    if is_boolean:
        return {key: bool(BOOLEAN_TOKENS[key]) for key in keys}
    # 1.1 and 1.10 may be distinct levels, but not distinct numbers.
    if not all(map(_NUMBER.fullmatch, keys)) or len(set(map(normalize_level, keys))) < len(keys):
        return {key: counts.get_display_label(key) for key in keys}
    return {key: float(key) if "." in key else int(key) for key in keys}


def _resolve_positive_key(label: object, target: str, counts: LevelCounts) -> str:
    key = find_level_key(label, counts.counts)
    if key in counts.counts:
        return key
    if BOOLEAN_TOKENS.get(key) == 1 and (found := find_affirmative_label(list(counts.counts))):
        return found
    hint = suggest_name(str(label), map(counts.get_display_label, counts.counts))
    raise InputError(t"{Parameter('positive', label)} is not a label in column {target!r}. {hint}")
