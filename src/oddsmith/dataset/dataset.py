"""An open labelled table: its classes, its feature columns and its usable rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b

import numpy as np

from oddsmith.blocks import Backend
from oddsmith.dataset.backend_selection import select_backend
from oddsmith.dataset.label_encoding import (
    MISSING_CODE,
    LabelEncoding,
    infer_label_encoding,
    validate_discrete_target,
)
from oddsmith.dataset.options import DatasetOptions
from oddsmith.dataset.partitioned import LabeledBatch, PartitionedDataset
from oddsmith.dataset.summary import RowSummary
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError, Parameter
from oddsmith.io import Partition, Table, open_table
from oddsmith.results import ColumnNote
from oddsmith.schema import CategoricalColumn, ColumnKind, Frame, ReadOptions

_KIND_BY_OPTION: dict[str, ColumnKind] = {
    "numeric": "number",
    "categorical": "category",
    "text": "text",
}


@dataclass(frozen=True)
class ColumnRoles:
    """The columns that are not features, named as in the table's header."""

    target: str
    weight: str | None = None
    group: str | None = None
    time: str | None = None

    def get_kinds(self, table: Table) -> dict[str, ColumnKind]:
        kinds: dict[str, ColumnKind] = {self.target: "label"}
        if self.weight:
            kinds[self.weight] = "number"
        if self.group:
            kinds[self.group] = "category"
        if self.time:
            kinds[self.time] = "date" if table.infer_profile(self.time).kind == "date" else "number"
        return kinds


class Dataset:
    """The rows that have a label and a positive weight. Weights are scaled to a mean of 1."""

    def __init__(
        self,
        table: Table,
        backend: Backend,
        options: DatasetOptions,
        labels: LabelEncoding | None = None,
    ) -> None:
        self.table, self.backend, self.options = table, backend, options
        if not table.row_count:
            raise InputError(f"{table.name} has a header but no rows.")
        self.roles = _resolve_roles(table, options, allow_absent=labels is not None)
        tasks = [
            partial(_summarize_target, table.name, self.roles, partition)
            for partition in table.create_partitions(self.roles.get_kinds(table))
        ]
        summary = sum(backend.run_tasks(tasks), RowSummary())
        self.label_counts = summary.level_counts[self.roles.target]
        self.row_count = summary.row_count - self.label_counts.missing_count
        if not self.row_count:
            raise InputError(
                f"{table.name} has no rows with a label in column {self.roles.target!r}"
                + (" and a weight above 0." if self.roles.weight else ".")
            )
        self.mean_weight = summary.weight_sum / self.row_count
        self.labels = labels or self._infer_labels()

    def load_rows(self, kinds: dict[str, ColumnKind]) -> PartitionedDataset:
        """Return the usable rows, with these feature columns."""
        partitions = self.table.create_partitions(kinds | self.roles.get_kinds(self.table))
        load = partial(_load_batch, self.roles, self.labels, self.mean_weight, list(kinds))
        loaders = [partial(load, partition) for partition in partitions]
        return PartitionedDataset(loaders, self.backend, self.row_count, self.options.seed)

    def get_fitted_read_options(self, kinds: dict[str, ColumnKind]) -> ReadOptions:
        """Return the options to save with a model of these feature columns."""
        return self.table.get_fitted_read_options(kinds | self.roles.get_kinds(self.table))

    @property
    def exclusions(self) -> list[Diagnostic]:
        """The reasons why any rows of the table were not used."""
        unlabeled_count = self.label_counts.missing_count
        zero_weight_count = self.table.row_count - self.row_count - unlabeled_count
        excluded = [
            ("unlabeled_rows", self.roles.target, unlabeled_count),
            ("zero_weight_rows", self.roles.weight, zero_weight_count),
        ]
        return [
            *self.table.notes,
            *(Diagnostic(code, column, {"row_count": n}) for code, column, n in excluded if n),
        ]

    def select_columns(self) -> list[ColumnNote]:
        """Return the kind of each column but the target. The labels do not influence it."""
        table = self.table
        selected = set(map(table.resolve_name, self.options.features))
        ignored = set(map(table.resolve_name, self.options.ignore))
        declared_kinds = self.get_declared_kinds()
        roles = {name: role for role, name in vars(self.roles).items() if name}
        if conflicts := selected & roles.keys():
            name = min(conflicts)
            raise InputError(
                t"Column {name!r} cannot be in {Parameter('features')}: "
                t"it is {Parameter(roles[name])}."
            )

        def classify_column(name: str) -> ColumnNote:
            if name in roles:
                note = Diagnostic("role_column", values={"role": roles[name]})
                return ColumnNote(name, "ignored", [note])
            if name in ignored:
                return ColumnNote(name, "ignored", [Diagnostic("ignored_column")])
            if selected and name not in selected:
                return ColumnNote(name, "ignored", [Diagnostic("unselected_column")])
            if name in declared_kinds:
                return ColumnNote(name, declared_kinds[name], [])
            profile = table.infer_profile(name)
            if profile.kind == "identifier" and name in selected:
                raise InputError(
                    t"Column {name!r} is in {Parameter('features')} but looks like an identifier. "
                    t"To use it, also name it in {Parameter('numeric')}, "
                    t"{Parameter('categorical')} or {Parameter('text')}."
                )
            is_unusable = profile.kind in ("identifier", "empty")
            return ColumnNote(
                name,
                "ignored" if is_unusable else profile.kind,
                [profile.note] if profile.note else [],
            )

        return [classify_column(name) for name in table.names if name != self.roles.target]

    def get_declared_kinds(self) -> dict[str, ColumnKind]:
        """Return the kinds that `numeric`, `categorical` and `text` declare."""
        options_by_column: dict[str, str] = {}
        for option in _KIND_BY_OPTION:
            for name in map(self.table.resolve_name, getattr(self.options, option)):
                if (other := options_by_column.setdefault(name, option)) != option:
                    raise InputError(
                        t"Column {name!r} is in both {Parameter(other)} and {Parameter(option)}."
                    )
        return {name: _KIND_BY_OPTION[option] for name, option in options_by_column.items()}

    def _infer_labels(self) -> LabelEncoding:
        target, positive = self.roles.target, self.options.positive
        if not positive and self.get_declared_kinds().get(target) != "category":
            validate_discrete_target(target, self.label_counts)
        is_boolean = self.table.is_boolean(target)
        return infer_label_encoding(target, self.label_counts, positive, is_boolean)


@contextmanager
def open_dataset(
    data: object, options: DatasetOptions, labels: LabelEncoding | None = None
) -> Iterator[Dataset]:
    """Open a table for training or, given a model's `labels`, for evaluation."""
    roles = () if labels else (options.weight, options.group, options.time)
    required_columns = [options.target, *filter(None, roles), *options.features]
    class_count = len(labels.classes_by_code) if labels else 0
    with (
        open_table(
            data, options.read_options, required_columns, options.memory, class_count
        ) as table,
        select_backend(table, options.memory, options.scheduler) as backend,
    ):
        yield Dataset(table, backend, options, labels)


def get_feature_kinds(columns: list[ColumnNote]) -> dict[str, ColumnKind]:
    return {column.name: column.kind for column in columns if column.kind != "ignored"}  # type: ignore[misc]


def _resolve_roles(table: Table, options: DatasetOptions, allow_absent: bool) -> ColumnRoles:
    """Match the roles to the header. An evaluation table may lack all but the target."""
    roles_by_column = {table.resolve_name(options.target): "target"}
    for role in ("weight", "group", "time"):
        if (name := getattr(options, role)) and (table.has_column(name) or not allow_absent):
            other = roles_by_column.setdefault(table.resolve_name(name), role)
            if other != role:
                raise InputError(
                    t"Column {name!r} cannot be both {Parameter(other)} and {Parameter(role)}."
                )
    return ColumnRoles(**{role: name for name, role in roles_by_column.items()})


def _summarize_target(table_name: str, roles: ColumnRoles, partition: Partition) -> RowSummary:
    """Validate the weights, and count the labels. Labelled rows of weight 0 are omitted."""
    frame = partition.read()
    target = Frame(frame.index, {roles.target: frame[roles.target]})
    has_label = frame[roles.target].codes != MISSING_CODE
    if not roles.weight:
        return RowSummary.from_frame(target, has_label)
    weight = frame[roles.weight].values
    validate_weights(table_name, frame, roles.weight, has_label)
    return RowSummary.from_frame(target.take(~has_label | (weight > 0)), weight[has_label])


def validate_weights(table_name: str, frame: Frame, column: str, is_checked: np.ndarray) -> None:
    weight = frame[column].values
    is_invalid = is_checked & ~(np.isfinite(weight) & (weight >= 0))
    if is_invalid.any():
        row = is_invalid.argmax()
        value = "no number" if np.isnan(weight[row]) else f"{weight[row]:g}"
        raise InputError(
            f"{table_name}, column {column!r}, row {frame.index[row] + 1:,}: "
            f"a weight must be a number, 0 or more, but this row has {value}."
        )


def _load_batch(
    roles: ColumnRoles,
    labels: LabelEncoding,
    mean_weight: float,
    features: list[str],
    partition: Partition,
) -> LabeledBatch:
    frame = partition.read()
    is_usable = frame[roles.target].codes != MISSING_CODE
    if roles.weight:
        is_usable &= frame[roles.weight].values > 0
    if not is_usable.all():
        frame = frame.take(is_usable)
    time = frame[roles.time] if roles.time else None
    return LabeledBatch(
        Frame(frame.index, {name: frame[name] for name in features}),
        labels.encode(frame[roles.target]),
        frame[roles.weight].values / mean_weight if roles.weight else None,
        hash_groups(frame[roles.group], frame.index) if roles.group else None,
        None if time is None else time.values,
    )


def hash_groups(group: CategoricalColumn, index: np.ndarray) -> np.ndarray:
    """Return digests that agree across partitions. A row with no group gets its own index."""
    digests = b"".join(blake2b(key.encode(), digest_size=8).digest() for key in [*group.keys, ""])
    return np.where(group.codes < 0, index, np.frombuffer(digests, "<i8")[group.codes])
