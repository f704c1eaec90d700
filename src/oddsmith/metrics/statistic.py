"""A metric's value with its influence function, from which its confidence interval follows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from oddsmith.metrics.intervals import (
    ContingencyTable,
    RunLengths,
    SampleDesign,
    compute_wilson_interval,
)
from oddsmith.metrics.results import Estimate

SINGLE_CLASS_REASON = "every row is of one class"
_RELATIVE_ROUNDING_ERROR = 1e-13


@dataclass
class Statistic:
    value: float
    influence: np.ndarray  # one value for each cell, run or row of `domain`
    domain: ContingencyTable | RunLengths | SampleDesign
    baseline: float | None
    sample_size: float  # sets the interval when the standard error is 0
    bounds: tuple[float, float] = (0.0, 1.0)
    interval_method: Literal["wilson", "wald", "log"] = "wilson"
    note: str | None = None
    extra_margins: tuple[float, float] = (0.0, 0.0)  # below and above; added in quadrature
    bias: float = 0.0  # shifts the interval down, but not the value

    @property
    def design(self) -> SampleDesign:
        return self.domain if isinstance(self.domain, SampleDesign) else self.domain.design

    @cached_property
    def standard_error(self) -> float:
        error = math.sqrt(self.domain.compute_variance(self.influence))
        width = self.bounds[1] - self.bounds[0]
        return error if width == math.inf or error > _RELATIVE_ROUNDING_ERROR * width else 0

    def add_influence_to(self, total: np.ndarray) -> None:
        """Add each row's influence to `total`, which is in the original order of the rows."""
        influence, order = self.influence, self.design.order
        if not isinstance(self.domain, SampleDesign):
            influence = self.domain.expand_to_rows(influence)
        total[slice(None) if order is None else order] += influence

    def to_estimate(self) -> Estimate:
        minimum, maximum = self.bounds
        value = min(max(float(self.value), minimum), maximum)
        baseline = None if self.baseline is None else float(self.baseline)
        if self.design.group is not None and self.design.group_count == 1:
            return Estimate(value, None, None, baseline, "one group gives no interval")
        center = max(value - self.bias, minimum)
        low, high = self._compute_interval(center, self.design.critical_value)
        low = max(value - math.hypot(value - low, self.extra_margins[0]), minimum)
        high = min(value + math.hypot(max(high - value, 0), self.extra_margins[1]), maximum)
        return Estimate(value, low, high, baseline, self.note)

    def _compute_interval(self, value: float, critical_value: float) -> tuple[float, float]:
        (minimum, maximum), margin = self.bounds, critical_value * self.standard_error
        if self.interval_method == "log":
            return value / math.exp(margin / value), value * math.exp(margin / value)
        if maximum == math.inf:
            return value - margin, value + margin
        # The Wald interval undercovers near a bound.
        if self.interval_method == "wald" and 0 < 2 * margin < min(
            value - minimum, maximum - value
        ):
            return value - margin, value + margin
        # Wilson's interval, at the sample size that gives a proportion this standard error.
        width = maximum - minimum
        proportion, variance = (value - minimum) / width, (self.standard_error / width) ** 2
        size = proportion * (1 - proportion) / variance if variance else 0
        low, high = compute_wilson_interval(proportion, size or self.sample_size, critical_value)
        return minimum + width * low, minimum + width * high


# A string is the reason why the statistic is undefined.
type MaybeStatistic = Statistic | str


def to_estimate(statistic: MaybeStatistic) -> Estimate:
    if isinstance(statistic, str):
        return Estimate(None, reason=statistic)
    return statistic.to_estimate()


class MacroAverage:
    """The unweighted mean of a statistic over the classes for which it is defined."""

    def __init__(self, domain: ContingencyTable | SampleDesign) -> None:
        self.domain = domain
        size = domain.row_count if isinstance(domain, SampleDesign) else len(domain.counts)
        self.influence = np.zeros(size)
        self.summands: list[tuple[float, float, float]] = []
        self.squared_margins = np.zeros(2)
        self.undefined_count = 0

    def add(self, statistic: MaybeStatistic) -> None:
        if isinstance(statistic, str):
            self.undefined_count += 1
            return
        if statistic.domain is self.domain:
            self.influence += statistic.influence
        else:
            statistic.add_influence_to(self.influence)
        value, size = statistic.value, statistic.sample_size
        self.summands.append((value, statistic.baseline or 0, 1 / size))
        if not statistic.standard_error:  # a recall of 0/10 has zero variance but is uncertain
            limits = compute_wilson_interval(min(max(value, 0), 1), size)
            self.squared_margins += np.subtract(limits, value) ** 2

    def compute_mean(self) -> MaybeStatistic:
        count = len(self.summands)
        if not count:
            return SINGLE_CLASS_REASON
        value, baseline, inverse_size = np.mean(self.summands, axis=0)
        mean = Statistic(value, self.influence / count, self.domain, baseline, count / inverse_size)
        if mean.standard_error:
            mean.extra_margins = tuple(np.sqrt(self.squared_margins) / count)
        if self.undefined_count:
            class_count = count + self.undefined_count
            mean.note = f"the mean of {count} of the {class_count} classes; the rest have none"
        return mean
