"""Histograms of the training rows, against which new rows are monitored."""

from operator import add

import numpy as np
from msgspec import Struct, field, structs


class Bins(Struct, omit_defaults=True):
    """A column's histogram bins. Bin 0 holds the missing values.

    Numbers, dates and the lengths of texts then have a bin up to and including each of `edges`,
    and one above. A category has a bin for each of `levels`, and one for all others.
    """

    edges: list[float] = []
    levels: list[str] = []  # level keys


class Profile(Struct, eq=False):
    """Weighted sums over some rows. Those of a table's partitions add up to those of the table."""

    weight_sum: float
    squared_weight_sum: float
    bin_counts: np.ndarray  # (columns, bins)
    # The rest are empty if the rows were not scored.
    score_counts: np.ndarray = field(default_factory=lambda: np.empty(0))
    outcome_counts: np.ndarray = field(default_factory=lambda: np.empty(0))
    contribution_sums: np.ndarray = field(default_factory=lambda: np.empty(0))  # (columns, outputs)

    def __add__(self, other: Profile) -> Profile:
        return Profile(*map(add, structs.astuple(self), structs.astuple(other), strict=True))


class Reference(Struct, eq=False, omit_defaults=True):
    bins: list[Bins]  # in the order of the model's columns
    score_edges: list[float]
    design_effect: float  # the mean size of a row's group; 1 without groups
    unweighted: Profile
    weighted: Profile | None = None
    held_out_score_counts: list[float] = []

    def get_profile(self, is_weighted: bool) -> Profile:
        """Return the profile to compare with, so that rows with and without weights never mix."""
        return self.weighted if is_weighted and self.weighted else self.unweighted
