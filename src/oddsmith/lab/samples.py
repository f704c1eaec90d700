"""A bounded sample of a table, encoded as the numeric columns that the lab can plot."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from oddsmith.dataset import demo
from oddsmith.dataset.dataset import get_feature_kinds, open_dataset
from oddsmith.dataset.options import DatasetOptions, is_path
from oddsmith.design import Design, LinearBasis, TableBasis, TermSpec
from oddsmith.errors import InputError, Parameter, format_list, suggest_name
from oddsmith.lab.snippets import Script
from oddsmith.model.axes import LevelAxis
from oddsmith.schema import CategoricalColumn, DateColumn, Frame, LevelCounts

MAX_ROWS = 20_000
MAX_COLUMNS = 200
MAX_LEVELS = 12
MIN_ROWS_FOR_HOLDOUT = 50
_TEST_FRACTION = 0.2
_DAYS_PER_YEAR = 365.2425
_SHUFFLE_SEED = 42
_MAX_MAGNITUDE = 1e150  # its square is still finite


class Split(NamedTuple):
    """Training and test rows, standardised by the training rows' `center` and `scale`."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    center: np.ndarray
    scale: np.ndarray
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Sample:
    """Shuffled rows of a table. `y` indexes `classes`, whose first is positive by default."""

    name: str
    columns: dict[str, np.ndarray]
    y: np.ndarray
    classes: list[str]
    table_row_count: int
    notes: list[str]
    script: Script  # defines `sample`

    def split(
        self, columns: Sequence[str] | None, classes: Sequence[str], rows: int = MAX_ROWS
    ) -> Split:
        """Split the first `rows` rows. `classes` get the codes 1, 2, ... and all others 0.

        Rows with a missing value in `columns` are dropped. If `columns` is None, every column is
        used and missing values are imputed with the mean.
        """
        names = list(self.columns) if columns is None else columns
        _validate_names(names, self.columns, "column")
        _validate_names(classes, self.classes, "class")
        codes = np.zeros(len(self.classes), dtype=int)
        codes[[self.classes.index(label) for label in classes]] = range(1, len(classes) + 1)
        X = np.column_stack([self.columns[name][:rows] for name in names])
        y = codes[self.y[:rows]]

        notes = []
        if len(y) < self.table_row_count:
            notes.append(
                f"This is a random sample: {len(y):,} of the {self.table_row_count:,} rows."
            )
        is_incomplete = np.isnan(X).any(axis=1)
        if columns is None and is_incomplete.any():
            notes.append(
                f"Missing values count as the column mean (rows with any: {is_incomplete.sum():,})."
            )
        elif is_incomplete.all():
            raise InputError(f"Every sampled row has a missing value in {format_list(names)}.")
        elif is_incomplete.any():
            notes.append(f"Rows left out for a missing value: {is_incomplete.sum():,}.")
            X, y = X[~is_incomplete], y[~is_incomplete]

        if len(y) < MIN_ROWS_FOR_HOLDOUT:
            train = test = slice(None)
            notes.append(f"{len(y)} rows are too few to hold any out, so the figures flatter.")
        else:
            test_count = math.ceil(round(_TEST_FRACTION * len(y), 6))
            train, test = slice(test_count, None), slice(test_count)
            notes.append(
                f"The model learns from {len(y) - test_count:,} rows; {test_count:,} are held out."
            )
        observed = np.ma.masked_invalid(X[train])
        center, scale = observed.mean(axis=0).filled(0), observed.std(axis=0).filled(0)
        scale[scale <= 1e-12 * np.abs(center)] = 1  # constant up to rounding error
        X = np.nan_to_num((X - center) / scale)
        return Split(X[train], y[train], X[test], y[test], center, scale, notes)

    def get_class_names(self, classes: Sequence[str]) -> list[str]:
        """Return the name of each code that `split` assigns for `classes`."""
        others = [name for name in self.classes if name not in classes]
        return [others[0] if len(others) == 1 else "another class", *classes]

    @cached_property
    def default_columns(self) -> list[str]:
        """Two columns chosen by matching pursuit on the label, continuous ones first."""
        names = list(self.columns)
        X, y, *_ = self.split(None, self.classes[:1])
        is_continuous = np.array([len(np.unique(column[:1000])) > MAX_LEVELS for column in X.T])
        residual = y - y.mean()
        selected: list[str] = []
        for _ in names[:2]:
            covariance = residual @ X / len(y)
            priority = np.where(np.isin(names, selected), -1, np.abs(covariance) + is_continuous)
            index = priority.argmax()
            selected.append(names[index])
            residual = residual - covariance[index] * X[:, index]
        return selected


def open_sample(data: object, target: str, **options: Any) -> Sample:
    """Read a seeded random sample of a table, as the lab does.

    Parameters
    ----------
    data : path or table
        Anything that `oddsmith.fit` reads.
    target : str
        The column that holds the labels.
    **options
        The reading and column keywords of `oddsmith.fit`.

    Returns
    -------
    Sample
        At most MAX_ROWS shuffled rows. Its `split` method returns standardised arrays.
    """
    keywords = "".join(f", {name}={value!r}" for name, value in options.items() if value)
    source = repr(str(data)) if is_path(data) else "data"
    call = f"sample = open_sample({source}, target={target!r}{keywords})"
    script = Script(["from oddsmith.lab import open_sample"], [call])
    return _read_sample(data, DatasetOptions.from_keywords(target=target, **options), script)


@cache
def real_tumours() -> Sample:
    """Return the 569 tumours of the Wisconsin breast-cancer data, with malignant as positive."""
    script = Script(["from oddsmith.lab import real_tumours"], ["sample = real_tumours()"])
    options = DatasetOptions.from_keywords(target=demo.TARGET)
    return _read_sample(demo.load_tumours(), options, script)


def _read_sample(data: object, options: DatasetOptions, script: Script) -> Sample:
    with open_dataset(data, options) as dataset:
        kinds = get_feature_kinds(dataset.select_columns())
        kinds = {name: kind for name, kind in kinds.items() if kind != "text"}
        batch = dataset.load_rows(kinds).sample
        table, labels = dataset.table, dataset.labels.raw_labels
        omitted = [name for name in table.names if name != dataset.roles.target]
    batch = batch.take(np.random.RandomState(_SHUFFLE_SEED).permutation(len(batch))[:MAX_ROWS])

    columns: dict[str, np.ndarray] = {}
    for name in batch.frame.columns:
        encoded = _encode_column(batch.frame, name)
        if encoded and len(columns) + len(encoded) <= MAX_COLUMNS:
            columns |= encoded
            omitted.remove(name)
    if not columns:
        raise InputError(
            t"{table.name} has no column that the lab can plot. It needs a non-constant column of "
            t"numbers, of dates, or of at most {MAX_LEVELS} levels. To read a column as numbers, "
            t"name it in {Parameter('numeric')}."
        )
    notes = list(map(str, dataset.exclusions))
    if omitted:
        notes.append(f"Not offered here: {format_list(omitted)}.")

    by_frequency = np.argsort(-np.bincount(batch.y, minlength=len(labels)), kind="stable")
    order = np.array([1, 0]) if len(labels) == 2 else by_frequency
    classes = [labels[code] for code in order]
    y = np.argsort(order)[batch.y]
    return Sample(table.name, columns, y, classes, dataset.row_count, notes, script)


def _encode_column(frame: Frame, name: str) -> dict[str, np.ndarray]:
    """Encode a column as named, non-constant numeric columns. A missing value becomes NaN."""
    column, basis = frame[name], LinearBasis(name)
    if isinstance(column, CategoricalColumn):
        return _encode_levels(frame, name)
    if isinstance(column, DateColumn):
        name, basis = f"{name} (year)", LinearBasis(name, -1970 * _DAYS_PER_YEAR, _DAYS_PER_YEAR)
    [values] = Design([TermSpec(basis)]).encode(frame).toarray().T
    values = np.where(np.abs(values) < _MAX_MAGNITUDE, values, np.nan)
    return {name: values} if np.fmin.reduce(values) < np.fmax.reduce(values) else {}


def _encode_levels(frame: Frame, name: str) -> dict[str, np.ndarray]:
    """Encode an indicator for each level, or one in all for two levels."""
    counts = LevelCounts.from_column(frame[name])
    if not 1 < len(counts) <= MAX_LEVELS:
        return {}
    keys = sorted(counts.counts)[1 if len(counts) == 2 else 0 :]
    table = np.eye(len(keys) + 2, len(keys))
    table[-1] = np.nan  # the last two slots are other levels and missing values
    basis = TableBasis([LevelAxis(name, [[key] for key in keys])], table)
    indicators = Design([TermSpec(basis)]).encode(frame).toarray().T
    return dict(
        zip((f"{name} = {counts.get_display_label(key)}" for key in keys), indicators, strict=True)
    )


def _validate_names(names: Sequence[str], known_names: Collection[str], noun: str) -> None:
    for name in names:
        if name not in known_names:
            suggestion = suggest_name(name, known_names)
            raise InputError(f"This table has no {noun} {name!r}. {suggestion}")
