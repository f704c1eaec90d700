"""What `monitor` reports. Values that a version 1 model cannot give are None."""

from dataclasses import dataclass

from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics import Estimate
from oddsmith.model.reference import Profile, Reference
from oddsmith.schema import ColumnKind


@dataclass(frozen=True)
class ColumnDrift:
    """A column's change since training.

    Attributes
    ----------
    name : str
    psi : float or None
        The population stability index.
    log_odds_shift : float, list of float or None
        The column's part of the change in mean log-odds; one for each of three or more classes.
    """

    name: str
    psi: float | None
    log_odds_shift: float | list[float] | None

    @property
    def impact(self) -> float:
        """The size of `log_odds_shift`: with more classes, the largest between two of them."""
        shift = self.log_odds_shift
        return max(shift) - min(shift) if isinstance(shift, list) else abs(shift or 0)


@dataclass(frozen=True)
class DriftSummary:
    """All of the new rows, or those of one period, against the training rows."""

    period: str | None
    row_count: int
    profile: Profile
    score_psi: float | None
    flagged: float | None  # two classes only
    coverage: float | None  # only if the rule abstains
    log_odds_shift: float | list[float] | None
    columns: list[ColumnDrift]  # by descending impact
    metrics: dict[str, Estimate]  # empty without labels
    alerts: list[Diagnostic]


@dataclass(frozen=True)
class MonitoringResult:
    target: str
    kinds: dict[str, ColumnKind]  # in the order of the profiles
    reference: Reference
    training_profile: Profile
    training_flagged: float | None
    held_out_auc: Estimate | None  # None if the model was evaluated on its training rows
    total: DriftSummary
    periods: list[DriftSummary]
    alerts: list[Diagnostic]  # those of `total`, then any that only a period shows
    diagnostics: list[Diagnostic]
