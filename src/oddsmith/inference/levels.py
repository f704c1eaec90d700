"""The levels of categories: their order, their baselines, and their rows in each class."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from oddsmith.dataset.partitioned import LabeledBatch, PartitionedDataset
from oddsmith.errors import InputError, suggest_name
from oddsmith.schema import (
    CategoricalColumn,
    LevelCounts,
    find_level_key,
    normalize_level,
    normalize_text,
)

type Cell = tuple[str, str, int]  # a column, a level's key and a class code


def order_levels(
    column: str, counts: LevelCounts, declared_order: Sequence[str] | None, baseline: str | None
) -> dict[str, str]:
    """Return {key: label}: the baseline, then the others in declared, numeric or text order."""
    labels = {key: counts.get_display_label(key) for key in counts.counts}
    try:
        keys = sorted(sorted(labels), key=float)
    except ValueError:
        keys = sorted(labels, key=lambda key: (normalize_text(labels[key]), key))
    # A label's own key can differ from its level's, as "Y" does from "yes".
    aliases = {normalize_level(label): key for key, label in labels.items()}

    def find_key(label: str) -> str | None:
        key = find_level_key(label, labels)
        return key if key in labels else aliases.get(key)

    if baseline is not None and find_key(baseline) is None:
        raise InputError(
            f"{baseline!r} cannot be the baseline: no complete row has it in column {column!r}. "
            + suggest_name(baseline, labels.values())
        )
    leading = map(find_key, [*([] if baseline is None else [baseline]), *(declared_order or ())])
    return {key: labels[key] for key in [*leading, *keys] if key is not None}


def cross_tabulate(rows: PartitionedDataset, use_weights: bool) -> Counter[Cell]:
    """Count the rows of each level and class. The cells `("", "", code)` hold class totals."""
    return sum(rows.map(partial(_cross_tabulate_batch, use_weights)), Counter[Cell]())


def _cross_tabulate_batch(use_weights: bool, batch: LabeledBatch) -> Counter[Cell]:
    cell_counts: Counter[Cell] = Counter()
    class_count = int(batch.y.max(initial=0)) + 1
    total = CategoricalColumn(np.zeros(len(batch), np.int32), [""], [""])
    for name, column in [("", total), *batch.frame.columns.items()]:
        if isinstance(column, CategoricalColumn):
            cells = column.codes * class_count + batch.y
            counts = np.bincount(cells, batch.weight if use_weights else None)
            for cell in np.flatnonzero(counts).tolist():
                level, code = divmod(cell, class_count)
                cell_counts[name, column.keys[level], code] += round(counts[cell])
    return cell_counts
