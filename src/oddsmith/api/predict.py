"""Prediction on an unlabelled table, one partition at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from oddsmith import progress
from oddsmith.blocks import Backend
from oddsmith.dataset.backend_selection import select_backend
from oddsmith.dataset.options import (
    TableKeywords,
    merge_read_options,
    parse_memory_size,
    validate_keywords,
)
from oddsmith.decision import DecisionRule
from oddsmith.diagnostics import Diagnostic, warn
from oddsmith.errors import InputError, Parameter
from oddsmith.export.scorecard import Scorecard, find_scorecard
from oddsmith.io import Partition, Table, open_table
from oddsmith.model import AdditiveModel, describe_reasons
from oddsmith.monitoring.input_checks import InputStatistics
from oddsmith.schema import CategoricalColumn, ColumnKind, Frame, ReadOptions
from oddsmith.serialization.artifact import ModelArtifact

type Columns = dict[str, Any]


def map_partitions[T](
    artifact: ModelArtifact,
    data: object,
    function: Callable[[Frame], T],
    options: TableKeywords,
    keep: Sequence[str] = (),
) -> Iterator[tuple[Columns, T]]:
    """Yield each partition's `keep` columns and `function`'s result, then issue any warnings."""
    predictor, total = artifact.predictor, None
    notes: list[Diagnostic] = []
    function_with_checks = partial(_apply_with_checks, predictor, function)
    for kept_columns, (result, statistics) in read_partitions(
        data,
        predictor.kinds,
        artifact.read_options,
        function_with_checks,
        options,
        keep,
        notes,
        len(artifact.labels.classes_by_code),
    ):
        total = statistics if total is None else total + statistics
        yield kept_columns, result
    warn([*notes, *(total.collect_diagnostics(predictor) if total else [])])


def read_partitions[T](
    data: object,
    kinds: Mapping[str, ColumnKind],
    fitted_options: ReadOptions,
    function: Callable[[Frame], T],
    options: TableKeywords,
    keep: Sequence[str],
    notes: list[Diagnostic],
    output_count: int = 0,
) -> Iterator[tuple[Columns, T]]:
    """Yield each partition's `keep` columns and `function`'s result, then extend `notes`."""
    columns = [*kinds, *keep]
    with open_new_table(data, fitted_options, columns, options, output_count) as (table, backend):
        partitions = table.create_partitions(kinds)
        kept_partitions = (
            table.create_partitions({table.resolve_name(name): "raw" for name in keep})
            if keep
            else [None] * len(partitions)
        )
        tasks = [
            partial(_process_partition, function, *pair)
            for pair in zip(partitions, kept_partitions, strict=True)
        ]
        yield from progress.track(backend.run_tasks(tasks), "Scoring", len(tasks))
    notes += table.notes


@contextmanager
def open_new_table(
    data: object,
    fitted_options: ReadOptions,
    required_columns: list[str],
    options: TableKeywords,
    output_count: int,
) -> Iterator[tuple[Table, Backend]]:
    """Open a table to score, read as the training table was unless `options` say otherwise."""
    validate_keywords(options, TableKeywords.__optional_keys__)
    read_options = merge_read_options(dict(options), fitted_options)
    memory = parse_memory_size(options.get("memory"))
    with (
        open_table(data, read_options, required_columns, memory, output_count) as table,
        select_backend(table, memory, options.get("scheduler")) as backend,
    ):
        if not table.row_count:
            raise InputError(f"{table.name} has a header but no rows.")
        yield table, backend


def compute_output_columns(
    artifact: ModelArtifact,
    rule: DecisionRule,
    reason_count: int,
    frame: Frame,
    scorecard: Scorecard | None = None,
    points: bool = False,
) -> Columns:
    """Return `prediction`, any `action`, the probabilities, `points` if requested, and the reasons.

    By default, a binned model's reasons come from its scorecard on the default scale.
    """
    raw_labels = artifact.labels.raw_labels
    probabilities = artifact.predictor.compute_probabilities(frame)
    codes = rule.predict_classes(probabilities)
    outcomes = rule.predict_outcomes(probabilities).astype(np.int32)
    action_codes = np.maximum(outcomes - len(raw_labels), -1)  # -1 is a missing value
    outcomes[action_codes >= 0] = -1
    columns: Columns = {"prediction": CategoricalColumn(outcomes, raw_labels, raw_labels)}
    if actions := list(rule.actions):
        columns["action"] = CategoricalColumn(action_codes, actions, actions)
    for name, code in artifact.labels.probability_columns.items():
        columns[name] = probabilities[:, code]
    if scorecard and points:
        columns["points"] = scorecard.compute_points(frame)
    if reason_count:
        if scorecard := scorecard or find_scorecard(artifact.predictor):
            reasons = scorecard.describe_reasons(frame, reason_count)
        else:
            reasons = describe_reasons(artifact.predictor, frame, codes, reason_count, raw_labels)
        columns |= {f"reason_{rank}": column for rank, column in enumerate(reasons, 1)}
    return columns


def compute_reasons(
    artifact: ModelArtifact, rule: DecisionRule, reason_count: int, frame: Frame
) -> np.ndarray:
    columns = compute_output_columns(artifact, rule, reason_count, frame)
    return np.column_stack([columns[name] for name in columns if name.startswith("reason_")])


def join_columns(kept_columns: Columns, output_columns: Columns) -> Columns:
    if duplicates := kept_columns.keys() & output_columns.keys():
        keep = Parameter("keep", min(duplicates))
        raise InputError(t"{keep} has the name of an output column. Rename it first.")
    return kept_columns | output_columns


def _process_partition[T](
    function: Callable[[Frame], T], partition: Partition, kept_partition: Partition | None
) -> tuple[Columns, T]:
    return kept_partition.read().columns if kept_partition else {}, function(partition.read())


def _apply_with_checks[T](
    predictor: AdditiveModel, function: Callable[[Frame], T], frame: Frame
) -> tuple[T, InputStatistics]:
    return function(frame), InputStatistics.from_frame(predictor, frame)
