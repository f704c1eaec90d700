"""Binning: the projection of a fitted model's main effects onto step functions.

Bins that are chosen from the labels one column at a time overfit, and ignore the other columns.
Here they approximate the penalised, jointly fitted effects instead, so a monotone effect stays
monotone, and a column of noise gets one bin.
"""

import math
import re
from decimal import ROUND_FLOOR, Context
from functools import partial
from itertools import pairwise, starmap

import numpy as np
from msgspec import structs

from oddsmith.dataset.partitioned import LabeledBatch, PartitionedDataset
from oddsmith.model import (
    AdditiveModel,
    BinAxis,
    ColumnSchema,
    DateSchema,
    KnotAxis,
    LevelAxis,
    NumericSchema,
    SeasonAxis,
    Term,
)
from oddsmith.model.additive_model import BinStatistics, add_effects
from oddsmith.model.axes import TIME_TOLERANCE_SECONDS
from oddsmith.model.lookup import locate_rows
from oddsmith.schema import Frame

MAX_BIN_COUNT = 10

_BIN_PENALTY = 2e-4  # a bin must lower the mean squared error of the logits by this much
_MAX_SAMPLE_SIZE = 50_000
_MAX_CODE_COUNT = 4  # at each end of a column
_HIGH_CODE = re.compile(r"9+[6-9]\.0")
_MIN_HIGH_CODE_RATIO = 1.2
_CANDIDATE_RANKS = (1 - np.cos(np.linspace(0, np.pi, 49))) / 2  # denser in the tails


def bin_model(model: AdditiveModel, dataset: PartitionedDataset) -> AdditiveModel:
    """Return `model` with at most `MAX_BIN_COUNT` bins a column, and a bin for missing values."""
    sample = dataset.sample
    sample = sample.take(np.arange(0, len(sample), 1 + len(sample) // _MAX_SAMPLE_SIZE))
    # Squared error weighted by the curvature approximates the Kullback-Leibler divergence. The
    # mean is added because that approximation fails for rows whose probability is near 0 or 1.
    curvatures = 1 - (model.compute_probabilities(sample.frame) ** 2).sum(axis=1)
    weights = (curvatures + curvatures.mean()) * (1 if sample.weight is None else sample.weight)
    weights /= weights.sum()
    terms = [
        _bin_term(term, model.schemas[term.columns[0]].kind == "date", sample.frame, weights)
        for term in model.terms
        if not _is_negligible_season(term)
    ]

    discrete = [term for term in terms if term.is_discrete]
    class_count = max(2, len(model.intercept))
    counts = dataset.map(partial(_count_slots, discrete, class_count))
    intercept = model.intercept.copy()
    for term, partition_counts in zip(discrete, zip(*counts, strict=True), strict=True):
        totals = np.sum(partition_counts, axis=0)
        term.statistics = BinStatistics(row_counts=totals[:, 0], class_weights=totals[:, 1:])
        deviations = term.effects - np.average(term.effects, 0, totals[:, 0])
        term.importance = math.sqrt(np.average(deviations**2, 0, totals[:, 0]).mean())
        intercept += _center_on_median(term, model.schemas[term.columns[0]])
    return AdditiveModel(model.columns, terms, intercept)


def _is_negligible_season(term: Term) -> bool:
    axis = term.axes[0]
    return isinstance(axis, SeasonAxis) and term.importance**2 < _BIN_PENALTY * axis.slot_count


def _center_on_median(term: Term, schema: ColumnSchema) -> np.ndarray | float:
    """Subtract the effect of the median's bin in place, as the typical row requires; return it."""
    (axis,) = term.axes
    if not (isinstance(axis, BinAxis) and isinstance(schema, NumericSchema | DateSchema)):
        return 0.0
    offset = term.effects[axis.edges.searchsorted(schema.median, "right")].copy()
    term.effects[: None if schema.missing_rate else -1] -= offset
    return np.asarray(offset)


def _bin_term(term: Term, is_date: bool, frame: Frame, weights: np.ndarray) -> Term:
    match term.axes:
        case [KnotAxis()]:
            return _bin_values(term, is_date, frame, weights)
        case [LevelAxis() as axis] if len(axis.levels) > MAX_BIN_COUNT:
            return _bin_levels(term, axis, frame, weights)
        case [LevelAxis() as axis]:
            return structs.replace(term, axes=[LevelAxis(axis.column, axis.levels)])
    return term


def _bin_values(term: Term, is_date: bool, frame: Frame, weights: np.ndarray) -> Term:
    (name,) = term.columns
    values, effects = frame[name].values, np.zeros((term.effects.shape[1], len(frame)))
    add_effects([term], frame, effects)
    is_present = np.isfinite(values)
    values, effects, weights = values[is_present], effects.T[is_present], weights[is_present]
    distinct, counts = np.unique(values, return_counts=True)
    is_special = np.zeros(len(distinct), bool) if is_date else _find_special_codes(distinct)
    indices = _select_landmarks(counts, is_special)
    find_edge = _find_round_date if is_date else _find_round_number
    edges = np.array(list(starmap(find_edge, pairwise(distinct[indices].tolist()))))
    is_forced = is_special[indices[:-1]] | is_special[indices[1:]]
    starts, means = _fit_steps(edges.searchsorted(values, "right"), is_forced, effects, weights)
    return Term([BinAxis(name, edges[starts[1:] - 1])], np.vstack([means, term.effects[-1]]), 0)


def _bin_levels(term: Term, axis: LevelAxis, frame: Frame, weights: np.ndarray) -> Term:
    """Group the levels that are adjacent in the order of their effects."""
    slots = axis.find_slots(frame[axis.column])
    is_listed = slots < len(axis.levels)
    slots, weights = slots[is_listed], weights[is_listed]
    scores = term.effects[:-2, np.ptp(term.effects, axis=0).argmax()]
    distinct, counts = np.unique(scores[slots], return_counts=True)
    edges = distinct[_select_landmarks(counts)[1:]]
    cells, is_forced = edges.searchsorted(scores, "right"), np.zeros(len(edges), bool)
    starts, means = _fit_steps(cells[slots], is_forced, term.effects[slots], weights)
    levels: list[list[str]] = [[] for _ in starts]
    for keys, index in zip(axis.levels, starts.searchsorted(cells, "right") - 1, strict=True):
        levels[index] += keys
    return Term([LevelAxis(axis.column, levels)], np.vstack([means, term.effects[-2:]]), 0)


def _find_special_codes(distinct: np.ndarray) -> np.ndarray:
    """Return a mask of the sorted `distinct` values that are codes, such as -9, -1 or 999."""
    low = distinct[distinct < 0]
    # Negative integers that run up to 0 continue the scale.
    if len(low) > _MAX_CODE_COUNT or (low % 1).any() or {-2, -1} <= set(low.tolist()):
        low = low[:0]
    high = [x for x in distinct[-_MAX_CODE_COUNT:] if _HIGH_CODE.fullmatch(str(x))]
    others = np.setdiff1d(distinct, [*low, *high], assume_unique=True)
    if len(others) <= MAX_BIN_COUNT:  # few values get bins of their own if their effects differ
        return np.zeros(len(distinct), bool)
    return np.isin(distinct, [*low, *(x for x in high if x > _MIN_HIGH_CODE_RATIO * others[-1])])


def _select_landmarks(counts: np.ndarray, is_special: np.ndarray | bool = False) -> np.ndarray:
    """Return indices of distinct values. Each two neighbours bracket one candidate edge."""
    if len(counts) <= len(_CANDIDATE_RANKS):
        return np.arange(len(counts))
    quantiles = counts.cumsum().searchsorted(_CANDIDATE_RANKS * counts.sum())
    # Its neighbours give a frequent value or a special code a cell of its own.
    isolated = np.flatnonzero(is_special | (counts * len(_CANDIDATE_RANKS) > counts.sum()))
    indices = np.concatenate([quantiles, isolated - 1, isolated, isolated + 1])
    return np.unique(indices.clip(0, len(counts) - 1))


def _find_round_number(low: float, high: float) -> float:
    """Return the number in (low, high] with the fewest significant digits."""
    if low < 0 <= high:
        return 0.0
    context = Context(rounding=ROUND_FLOOR)
    for context.prec in range(1, 18):
        if (candidate := float(context.create_decimal(repr(high)))) > low:
            return candidate
    return high


def _find_round_date(low: float, high: float) -> float:
    """Return the latest start of a year, or else of a shorter period, in (low, high]."""
    timestamp = np.datetime64(math.floor(high * 86_400), "s")
    for unit in "YMDhms":
        seconds = timestamp.astype(f"M8[{unit}]").astype("M8[s]").astype(np.int64)
        if low < (candidate := float(seconds / 86_400)) <= high:
            # A time of day is inexact, so its edge is moved clear of the rounding error.
            return candidate - (unit in "hms") * TIME_TOLERANCE_SECONDS / 86_400
    return high


def _fit_steps(
    cells: np.ndarray, is_forced: np.ndarray, effects: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a penalised least-squares step function over ordered cells, by dynamic programming.

    `cells`, `effects` and `weights` have an entry for each row. `is_forced` marks the edges between
    cells that no bin may span. Return the first cell and the mean effect of each bin.
    """
    if not weights.any():
        return np.zeros(1, int), np.zeros((1, effects.shape[1]))
    cell_count, runs = len(is_forced) + 1, np.append(0, is_forced.cumsum())
    moments = [np.bincount(cells + 1, weights * each, cell_count + 1) for each in (1, *effects.T)]
    cumulative = np.cumsum(moments, axis=1)
    total, *sums = cumulative[:, None, :] - cumulative[:, :, None]  # by start and end
    # The squared error of a bin is a constant less its explained sum of squares.
    is_valid = (total > 0) & (np.append(runs, 0)[:, None] == np.append(0, runs))
    explained = np.square(sums).sum(axis=0) / np.where(is_valid, total, 1)
    costs = np.where(is_valid, _BIN_PENALTY - explained, np.inf)

    best_costs, previous = [costs[0]], []
    for _ in range(max(MAX_BIN_COUNT - 1, runs[-1] + _MAX_CODE_COUNT)):
        candidates = best_costs[-1][:, None] + costs
        best_costs.append(candidates.min(axis=0))
        previous.append(candidates.argmin(axis=0))
    bounds = [cell_count]
    for starts in reversed(previous[: np.argmin([each[-1] for each in best_costs])]):
        bounds.insert(0, starts[bounds[0]])
    spans = np.array([0, *bounds[:-1]]), np.array(bounds)
    return spans[0], (np.array(sums)[:, *spans] / total[spans]).T


def _count_slots(terms: list[Term], class_count: int, batch: LabeledBatch) -> list[np.ndarray]:
    """Return for each term an array of (slots, 1 + classes): the rows, then each class's weight."""
    counts = []
    for (axis,) in (term.axes for term in terms):
        slots, size = locate_rows(axis, batch.frame)[0], axis.slot_count
        weights = np.bincount(slots * class_count + batch.y, batch.weight, size * class_count)
        row_counts = np.bincount(slots, minlength=size)
        counts.append(np.column_stack([row_counts, weights.reshape(size, -1)]).astype(float))
    return counts
