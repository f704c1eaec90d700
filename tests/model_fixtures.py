"""Fixtures that train a model on typed columns, without reading a table."""

import numpy as np
import pytest

from oddsmith.dataset.partitioned import LabeledBatch, PartitionedDataset
from oddsmith.model import ModelOptions
from oddsmith.schema import (
    CategoricalColumn,
    DateColumn,
    Frame,
    NumericColumn,
    TextColumn,
    normalize_level,
)
from oddsmith.training.trainer import train_model

KINDS = {
    NumericColumn: "number",
    CategoricalColumn: "category",
    DateColumn: "date",
    TextColumn: "text",
}


def make_column(name, values):
    values = np.asarray(values)
    if values.dtype.kind == "M":
        return DateColumn((values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))
    if values.dtype.kind in "biuf":
        return NumericColumn(values.astype(float))
    if name == "message":
        return TextColumn(values.astype(object))
    labels = sorted(set(values.tolist()) - {""})
    code_by_label = {label: code for code, label in enumerate(labels)} | {"": -1}
    codes = np.array([code_by_label[value] for value in values.tolist()], np.int32)
    return CategoricalColumn(codes, list(map(normalize_level, labels)), labels)


@pytest.fixture(scope="session")
def make_frame():
    """Make a frame of plain values. Strings are levels, or text in a column named `message`."""

    def make(**columns):
        typed = {name: make_column(name, values) for name, values in columns.items()}
        return Frame(np.arange(len(next(iter(typed.values())))), typed)

    return make


@pytest.fixture(scope="session")
def train():
    """Train on a frame, whole or in partitions of `partition_size` rows."""

    def train_on_frame(frame, y, class_count=None, weight=None, partition_size=None, **options):
        batch = LabeledBatch(frame, np.asarray(y).astype(int), weight)
        rows, size = np.arange(len(frame)), partition_size or len(frame)
        partitions = [batch.take(rows[start : start + size]) for start in rows[::size]]
        dataset = PartitionedDataset(
            [lambda p=p: p for p in partitions], table_row_count=len(frame)
        )
        kinds = {name: KINDS[type(column)] for name, column in frame.columns.items()}
        class_count = class_count or batch.y.max() + 1
        return train_model(dataset, kinds, class_count, ModelOptions(**options))

    return train_on_frame


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def draw_labels(rng):
    """Draw binary labels with the given log-odds."""
    return lambda log_odds: log_odds + rng.logistic(size=len(log_odds)) > 0
