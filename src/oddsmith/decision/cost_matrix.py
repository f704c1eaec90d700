"""Reading a cost matrix: a row for each true class and a column for each prediction."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oddsmith.errors import InputError, Parameter, format_list
from oddsmith.schema import find_level_key, normalize_level

_LAYOUT_HINT = (
    "It needs a row per true class, named in the first column, and a column per prediction."
)


def read_cost_matrix(
    costs: Any, classes: Sequence[Any]
) -> tuple[np.ndarray, dict[str, list[float]]]:
    """Return the costs by true class and prediction, and each action's cost by true class.

    `costs` is a table (a file or a frame), {truth: {prediction: cost}}, or a square array in the
    sorted order of the classes. A column that names no class is an action, such as "review". A
    missing value is 0 on the diagonal, and an error elsewhere. Results follow `classes`.
    """
    source = str(costs) if isinstance(costs, str | os.PathLike) else "The table of costs"
    rows = _index_by_label(_get_rows(costs, classes), classes, source, "row")
    class_keys = set(map(normalize_level, classes))
    columns = {normalize_level(name): str(name) for row in rows.values() for name in row}
    outcomes = [*classes, *(name for key, name in columns.items() if key not in class_keys)]
    matrix = np.zeros((len(classes), len(outcomes)))
    for code, truth in enumerate(classes):
        if code not in rows:
            raise InputError(f"{source} has no row for the class {truth!r}. {_LAYOUT_HINT}")
        row = _index_by_label(list(rows[code].items()), outcomes, source, "column")
        for index, outcome in enumerate(outcomes):
            cell_name = f"predicting {outcome!r} when the truth is {truth!r}"
            cost = _parse_cost(row.get(index), f"{source}: the cost of {cell_name}")
            if cost is None and index != code:
                raise InputError(f"{source} gives no cost for {cell_name}. {_LAYOUT_HINT}")
            matrix[code, index] = cost or 0
    class_costs, action_costs = np.hsplit(matrix, [len(classes)])
    return class_costs, dict(zip(outcomes[len(classes) :], action_costs.T.tolist(), strict=True))


def _get_rows(costs: Any, classes: Sequence[Any]) -> list[tuple[object, Mapping[Any, Any]]]:
    if isinstance(costs, Mapping) and all(isinstance(row, Mapping) for row in costs.values()):
        return list(costs.items())
    if hasattr(costs, "iterrows"):  # pandas has the true classes in its first column or its index
        if costs.shape[0] == costs.shape[1] or set(costs.index) == set(classes) != set(
            range(len(costs))
        ):
            return [(truth, row.to_dict()) for truth, row in costs.iterrows()]
    elif isinstance(costs, np.ndarray | list | tuple):
        if np.array(costs, dtype=object).shape != (len(classes), len(classes)):
            raise InputError(
                t"{Parameter('costs')} needs a row and a column for each of "
                t"{format_list(sorted(classes))}."
            )
        labels = sorted(classes)
        pairs = zip(labels, costs, strict=True)
        return [(truth, dict(zip(labels, row, strict=True))) for truth, row in pairs]
    return _read_table(costs)


def _read_table(data: Any) -> list[tuple[object, Mapping[Any, Any]]]:
    from oddsmith.io import open_table
    from oddsmith.schema import Frame, ReadOptions

    with open_table(data, ReadOptions()) as table:
        first, *predictions = table.names
        parts = table.create_partitions(
            {name: "category" if name == first else "number" for name in table.names}
        )
        frame = Frame.concat([part.read() for part in parts])
    for name in predictions:
        if frame[name].failure_count:
            cell = frame[name].failure_examples[0]
            raise InputError(f"{table.name}, column {name!r}: the cost {cell!r} is not a number.")
    true_classes = frame[first]
    return [
        (
            true_classes.raw_labels[code] if code >= 0 else "",
            {p: frame[p].values[row] for p in predictions},
        )
        for row, code in enumerate(true_classes.codes)
    ]


def _index_by_label(
    entries: list[tuple[object, Any]], classes: Sequence[Any], source: str, axis: str
) -> dict[int, Any]:
    codes = {normalize_level(label): code for code, label in enumerate(classes)}
    codes |= {str(label): code for code, label in enumerate(classes)}  # may differ only in case
    indexed = {}
    for label, entry in entries:
        code = codes.get(find_level_key(label, codes))
        if code is None:
            raise InputError(
                f"{source} has a {axis} for {str(label)!r}, but the classes are "
                f"{format_list(sorted(classes))}. {_LAYOUT_HINT}"
            )
        if code in indexed:
            raise InputError(f"{source} has more than one {axis} for {classes[code]!r}.")
        indexed[code] = entry
    return indexed


def _parse_cost(cell: Any, description: str) -> float | None:
    try:
        cost = np.nan if cell is None else float(cell)
    except TypeError, ValueError:
        raise InputError(f"{description} is {cell!r}, which is not a number.") from None
    if cost < 0 or cost == np.inf:
        raise InputError(f"{description} is {cost:g}; a cost must be finite and not negative.")
    return None if np.isnan(cost) else cost
