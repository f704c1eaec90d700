"""A binned model as a scorecard: integer points for each bin of each column."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.errors import InputError, Parameter, format_list
from oddsmith.formatting import format_count, format_date, truncate_text
from oddsmith.model import AdditiveModel, Axis, BinAxis, Term
from oddsmith.model.lookup import locate_rows
from oddsmith.model.slot_labels import MISSING, format_axis_name, format_slot_labels
from oddsmith.schema import Frame

_MAX_POINTS = 1e6  # so that a total fits a 32-bit integer in any database
_ZERO_COUNT_CORRECTION = 0.5  # added to both classes of a bin that lacks one
_MAX_REASON_LABEL_LENGTH = 80


@dataclass(frozen=True)
class PointsScale:
    """`base_points` at odds of `base_odds` to 1 against the positive class, `pdo` per doubling."""

    base_points: float = 600
    base_odds: float = 50
    pdo: float = 20

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            minimum = -_MAX_POINTS if name == "base_points" else 0
            if not minimum < value < _MAX_POINTS:
                raise InputError(
                    t"{Parameter(name)} must be above {minimum:,.0f} and below "
                    t"{_MAX_POINTS:,.0f}, not {value}."
                )


@dataclass(frozen=True, eq=False)
class Characteristic:
    """One section of a scorecard. The lists and arrays have an entry for each slot of `axis`."""

    name: str
    axis: Axis
    is_date: bool
    labels: list[str]
    points: np.ndarray
    row_counts: np.ndarray
    class_weights: np.ndarray  # (slots, 2)

    @property
    def event_rates(self) -> list[float | None]:
        pairs = self.class_weights.tolist()
        return [event / (other + event) if other + event else None for other, event in pairs]

    @property
    def information_value(self) -> float:
        """The symmetric Kullback-Leibler divergence between the two classes' shares of the bins."""
        weights = self.class_weights[self.class_weights.any(axis=1)]
        weights = weights + _ZERO_COUNT_CORRECTION * ~weights.all(axis=1, keepdims=True)
        negative, positive = (weights / weights.sum(axis=0)).T
        return float((negative - positive) @ np.log(negative / positive))

    @property
    def shortfalls(self) -> np.ndarray:
        """The points that each bin loses against the best."""
        return np.asarray(self.points.max() - self.points)

    def describe_shortfalls(self) -> list[str]:
        """Return the reason for each bin: empty for a bin that loses no points."""
        values = [*self.labels[:-1], "blank"]
        return [
            f"{self.name} is {truncate_text(value, _MAX_REASON_LABEL_LENGTH)}, which costs "
            + format_count(loss, "point")
            if loss
            else ""
            for value, loss in zip(values, self.shortfalls.tolist(), strict=True)
        ]

    def get_bounds(self) -> list[tuple[Any, Any]]:
        """Return each bin's inclusive lower and exclusive upper bound, or None if it has none."""
        if not isinstance(self.axis, BinAxis):
            return [(None, None)] * len(self.labels)
        edges = list(map(format_date if self.is_date else float, self.axis.edges))
        return list(zip([None, *edges, None], [*edges, None, None], strict=True))


@dataclass(frozen=True, eq=False)
class Scorecard:
    """A row's points are the sum of those of its bins. More points mean lower odds."""

    characteristics: list[Characteristic]
    scale: PointsScale

    def compute_points(self, frame: Frame) -> np.ndarray:
        total = np.zeros(len(frame), np.int64)
        for each in self.characteristics:
            total += each.points.take(locate_rows(each.axis, frame)[0])
        return total

    def describe_reasons(self, frame: Frame, count: int) -> list[np.ndarray]:
        """Return `count` columns of sentences on the bins that lose the most points."""
        shortfalls = np.zeros((len(self.characteristics), len(frame)), np.int64)
        sentences = np.full((max(count, len(shortfalls)), len(frame)), "", object)
        for index, each in enumerate(self.characteristics):
            slots, _ = locate_rows(each.axis, frame)
            shortfalls[index] = each.shortfalls.take(slots)
            sentences[index] = np.array(each.describe_shortfalls(), object).take(slots)
        ranking = np.argsort(-shortfalls, axis=0, kind="stable")[:count]
        return [*np.take_along_axis(sentences, ranking, axis=0), *sentences[len(ranking) : count]]

    def to_columns(self) -> dict[str, list[Any]]:
        """Return the table, with a row for each bin."""
        rows = [
            (each.name, label, low, high, row_count, event_rate, points)
            for each in self.characteristics
            for label, (low, high), row_count, event_rate, points in zip(
                each.labels,
                each.get_bounds(),
                each.row_counts.tolist(),
                each.event_rates,
                each.points.tolist(),
                strict=True,
            )
        ]
        names = "column", "bin", "low", "high", "rows", "event_rate", "points"
        return {name: [row[index] for row in rows] for index, name in enumerate(names)}


def _has_scorecard(model: AdditiveModel) -> bool:
    return (
        len(model.intercept) == 1
        and bool(model.terms)
        and all(term.statistics for term in model.terms)
    )


def find_scorecard(
    model: AdditiveModel, scale: PointsScale | None = None, required: bool = False
) -> Scorecard | None:
    """Return the model's scorecard, or None if it has none and none is `required`."""
    if required or _has_scorecard(model):
        return build_scorecard(model, scale or PointsScale())
    return None


def build_scorecard(model: AdditiveModel, scale: PointsScale) -> Scorecard:
    """Round each bin's effect to points. The intercept is spread evenly over the columns."""
    if not _has_scorecard(model):
        raise _make_refusal(model)
    factor = scale.pdo / math.log(2)
    total = round(scale.base_points - factor * (math.log(scale.base_odds) + model.intercept[0]))
    share, remainder = divmod(total, len(model.terms))
    characteristics = [
        _build_characteristic(model, term, factor, share + (index < remainder))
        for index, term in enumerate(model.terms)
    ]
    return Scorecard(characteristics, scale)


def _build_characteristic(
    model: AdditiveModel, term: Term, factor: float, offset: int
) -> Characteristic:
    assert term.statistics
    (axis,) = term.axes
    schema = model.schemas[axis.column]
    return Characteristic(
        name=format_axis_name(axis),
        axis=axis,
        is_date=schema.kind == "date",
        labels=[*format_slot_labels(axis, schema), MISSING],
        points=offset - np.rint(factor * term.effects[:, 0]).astype(np.int64),
        row_counts=term.statistics.row_counts.astype(np.int64),
        class_weights=term.statistics.class_weights,
    )


def _make_refusal(model: AdditiveModel) -> InputError:
    texts = [name for name, kind in model.kinds.items() if kind == "text"]
    if len(model.intercept) > 1:
        cause = t"has {len(model.intercept)} classes. Fit again with {Parameter('positive')} and"
    elif texts:
        ignore = Parameter("ignore", texts)
        cause = t"reads {format_list(texts)} as free text. Fit again with {ignore} and"
    elif model.pairs and any(term.statistics for term in model.terms):
        interactions = Parameter("interactions", 0)
        cause = t"has pairs. Fit again with {interactions}, no {Parameter('pair')} and"
    else:
        cause = t"is not binned. Fit again with"
    problem = (
        t"A scorecard needs two classes and one table of bins for each column, but this model "
    )
    return InputError(problem + cause + t" {Parameter('binned', True)}.")
