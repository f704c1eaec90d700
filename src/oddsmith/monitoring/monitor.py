"""Compares the statistics of new rows with a model's reference, and ranks the alerts."""

from dataclasses import dataclass

import numpy as np

from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics import Estimate
from oddsmith.model import AdditiveModel
from oddsmith.model.reference import Profile, Reference
from oddsmith.monitoring.drift import DriftStatistics, check_drift, is_alert
from oddsmith.monitoring.results import ColumnDrift, DriftSummary
from oddsmith.monitoring.stability import compute_effective_size, compute_psi, is_shifted

_MIN_SCORE_PSI = 0.1  # the conventional limit of a stable score


@dataclass(frozen=True)
class DriftMonitor:
    model: AdditiveModel
    reference: Reference
    is_weighted: bool
    held_out_auc: Estimate | None
    time: str | None  # within a period this column always differs from training

    @property
    def training_profile(self) -> Profile:
        return self.reference.get_profile(self.is_weighted)

    def summarize(
        self,
        period: str | None,
        statistics: DriftStatistics,
        metrics: dict[str, Estimate],
        period_count: int = 1,
    ) -> DriftSummary:
        """Summarise scored rows. The `period_count` periods share one false alert rate."""
        profile, training = statistics.profile, self.training_profile
        if not profile.weight_sum:
            return DriftSummary(
                period, statistics.row_count, profile, None, None, None, None, [], {}, []
            )
        columns, total_shift = self._compare_columns(profile)
        rank = {column.name: index for index, column in enumerate(columns)}
        alerts = list(filter(is_alert, check_drift(self.model, statistics, period_count)))
        alerts = [alert for alert in alerts if period is None or alert.column != self.time]
        alerts.sort(key=lambda alert: rank[alert.column or ""])
        flagged, score_psi = self.get_flagged_rate(profile), None
        if len(training.score_counts):
            sizes = (
                compute_effective_size(training, self.reference),
                compute_effective_size(profile, self.reference),
            )
            score_psi = compute_psi(training.score_counts, profile.score_counts)
            # An overfitted model's scores on new rows are like its held-out ones.
            baselines = [training.score_counts, np.array(self.reference.held_out_score_counts)]
            if all(
                is_shifted((counts, profile.score_counts), sizes, period_count, _MIN_SCORE_PSI)
                for counts in baselines
                if len(counts)
            ):
                values = {
                    "psi": score_psi,
                    "flagged": flagged,
                    "training_flagged": self.get_flagged_rate(training),
                }
                alerts.append(Diagnostic("score_shift", values=values))
        if period is None:  # intervals are not adjusted for the number of periods
            alerts += self._check_performance(metrics)
        class_count = max(2, len(self.model.intercept))
        coverage = None
        if len(profile.outcome_counts) > class_count:
            coverage = float(profile.outcome_counts[:class_count].sum() / profile.weight_sum)
        return DriftSummary(
            period,
            statistics.row_count,
            profile,
            score_psi,
            flagged,
            coverage,
            total_shift,
            columns,
            metrics,
            alerts,
        )

    def get_flagged_rate(self, profile: Profile) -> float | None:
        is_binary = len(self.model.intercept) == 1
        return float(profile.outcome_counts[1] / profile.weight_sum) if is_binary else None

    def _compare_columns(
        self, profile: Profile
    ) -> tuple[list[ColumnDrift], float | list[float] | None]:
        """Return the columns by descending impact, and the sum of their shifts in log-odds."""
        training = self.training_profile
        if not self.reference.bins:
            return [ColumnDrift(name, None, None) for name in self.model.kinds], None
        shifts = (
            profile.contribution_sums / profile.weight_sum
            - training.contribution_sums / training.weight_sum
        )
        psis = map(compute_psi, training.bin_counts, profile.bin_counts, strict=True)
        columns = map(ColumnDrift, self.model.kinds, psis, map(_to_python, shifts), strict=True)
        ranked = sorted(columns, key=lambda column: (-column.impact, -(column.psi or 0)))
        return ranked, _to_python(shifts.sum(axis=0))

    def _check_performance(self, metrics: dict[str, Estimate]) -> list[Diagnostic]:
        """Alert if the confidence interval of AUC is wholly below the held-out one."""
        actual, expected = metrics.get("auc"), self.held_out_auc
        if not (actual and expected) or actual.high is None or actual.high >= (expected.low or 0):
            return []
        return [
            Diagnostic("auc_drop", values={"auc": actual.value, "held_out_auc": expected.value})
        ]


def collect_alerts(total: DriftSummary, periods: list[DriftSummary]) -> list[Diagnostic]:
    """Return the alerts of `total`, then the latest for each column that only a period shows."""
    alerts, seen_columns = list(total.alerts), {alert.column for alert in total.alerts}
    for summary in reversed(periods):
        for alert in summary.alerts:
            if alert.column not in seen_columns:
                seen_columns.add(alert.column)
                values = {"period": summary.period, "code": alert.code, "values": alert.values}
                alerts.append(Diagnostic("period_alert", alert.column, values))
    return alerts


def _to_python(shift: np.ndarray) -> float | list[float]:
    return shift.squeeze().tolist()
