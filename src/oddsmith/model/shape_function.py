"""The effect of a column or of a pair, as points to plot and as a contrast to state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from oddsmith.model.contrast import Contrast, Value

# A curve's total variation over its range: 1 if it is monotone, and at most 2 with one turn.
_MAX_VARIATION_RATIO = 3


@dataclass(frozen=True, eq=False)
class ShapeFunction:
    """A main effect, in log-odds relative to the typical row.

    Attributes
    ----------
    importance : float
        The standard deviation of the effect over the training rows.
    x : list
        Numbers or ISO dates to interpolate linearly, or levels or tokens.
    y, standard_errors : ndarray of shape (len(x), outputs)
    central : ShapeFunction or None
        The part that holds most rows. A contrast stays within it, so as not to quote a thin tail.
    intercept : ndarray or None
        The logits of the typical row.
    interacting_columns : tuple of str
        The columns that are in a pair with this one.
    median_index : int or None
        The position of the column's median in `x`, if it is there.
    """

    name: str
    kind: str
    importance: float
    x: Sequence[float | str]
    y: np.ndarray
    missing_effect: np.ndarray | None = None
    missing_rate: float = 0.0
    central: ShapeFunction | None = None
    standard_errors: np.ndarray | None = None
    intercept: np.ndarray | None = None
    interacting_columns: tuple[str, ...] = ()
    median_index: int | None = None

    def describe(self, classes: Sequence[object] = ()) -> str:
        """State the main contrast, without the column's name. `classes` are in code order."""
        return self.find_main_contrast().describe(classes)

    def find_main_contrast(self) -> Contrast:
        """Return the largest change in the odds between two values that are common in training.

        The extremes of a curve that oscillates are local spikes, so its two ends are compared,
        and the extremes give only its range.
        """
        shape = self.central if self.central and np.ptp(self.central.y, axis=0).any() else self
        missing = (
            np.empty((0, self.y.shape[1])) if self.missing_effect is None else self.missing_effect
        )
        effects = np.vstack([shape.y, missing])
        if not effects.any():
            return Contrast("none")
        log_odds, outputs = _select_log_odds(effects)
        contrast = self._compare_values(shape, log_odds)
        return replace(contrast, outputs=outputs, averaged_over=self.interacting_columns)

    def _compare_values(self, shape: ShapeFunction, log_odds: np.ndarray) -> Contrast:
        """`log_odds` has an entry for each of `shape.x`, then one for a missing value, if any."""
        x, y, median = shape.x, log_odds[: len(shape.x)], shape.median_index
        low, high = int(y.argmin()), int(y.argmax())
        if self.kind == "text":
            token = high if y[high] > 0 else low
            return Contrast("token", None, x[token], y[token])
        if len(log_odds) > len(x):
            middle = int(y.argsort()[len(y) // 2])
            change = log_odds[-1] - y[middle]
            if abs(change) * self.missing_rate**0.5 >= np.ptp(y) / 2:  # it explains more variance
                return Contrast("level", x[middle], None, change)
        if self.kind == "category":
            return Contrast("level", x[low], x[high], y[high] - y[low])
        if np.abs(np.diff(y)).sum() > _MAX_VARIATION_RATIO * np.ptp(y):
            return Contrast("range", x[0], x[-1], y[-1] - y[0], oscillation_range=np.ptp(y))
        start, end = sorted((low, high))
        if median is not None and not start <= median <= end:  # few rows may lie between the two
            start, end = sorted((median, int(np.abs(y - y[median]).argmax())))
        return Contrast("range", x[start], x[end], y[end] - y[start])


@dataclass(frozen=True, eq=False)
class PairShapeFunction:
    """An interaction: the log-odds that a pair adds to its two main effects.

    Attributes
    ----------
    x, y : list
        The values of the first and of the second column, as in `ShapeFunction.x`. A last None is
        the missing value.
    z, standard_errors : ndarray of shape (len(x), len(y), outputs)
    central : PairShapeFunction or None
        The part that holds most rows.
    """

    name: str
    columns: tuple[str, ...]
    kinds: tuple[str, ...]
    importance: float
    x: Sequence[Value]
    y: Sequence[Value]
    z: np.ndarray
    standard_errors: np.ndarray | None = None
    central: PairShapeFunction | None = None
    kind: str = "pair"

    def describe(self, classes: Sequence[object] = ()) -> str:
        """State the main contrast. `classes` are in code order."""
        return self.find_main_contrast().describe(classes)

    def find_main_contrast(self) -> Contrast:
        """Return the largest difference in differences. All other terms cancel out of it."""
        shape = self.central if self.central and self.central.z.size else self
        log_odds, outputs = _select_log_odds(shape.z.reshape(-1, shape.z.shape[2]))
        grid = log_odds.reshape(shape.z.shape[:2])
        start, end = max(
            combinations(range(len(grid)), 2),
            key=lambda rows: np.ptp(grid[rows[1]] - grid[rows[0]]),
            default=(0, 0),
        )
        changes = grid[end] - grid[start]
        if not np.ptp(changes):
            return (
                Contrast("none")
                if shape is self
                else replace(self, central=None).find_main_contrast()
            )
        return Contrast(
            "pair",
            shape.x[start],
            shape.x[end],
            float(np.ptp(changes)),
            outputs,
            pair_columns=self.columns,
            other_start=shape.y[changes.argmin()],
            other_end=shape.y[changes.argmax()],
        )


type AnyShapeFunction = ShapeFunction | PairShapeFunction


def _select_log_odds(effects: np.ndarray) -> tuple[np.ndarray, tuple[int, int] | None]:
    """Reduce (points, outputs) to the log-odds between the two classes that they separate most.

    Under softmax only a difference of two outputs is a log-odds ratio that holds on every row.
    """
    if effects.shape[1] == 1:
        return effects[:, 0], None
    output = int(np.ptp(effects, axis=0).argmax())
    ranges = np.ptp(effects[:, [output]] - effects, axis=0)
    ranges[output] = -1
    reference = int(ranges.argmax())
    return effects[:, output] - effects[:, reference], (output, reference)
