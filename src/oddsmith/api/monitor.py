"""`monitor`: one pass over new rows, in bounded memory, and its result."""

from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from itertools import filterfalse
from operator import add
from typing import Any, cast

from oddsmith import progress
from oddsmith.api.evaluate import serialize_estimates
from oddsmith.api.monitor_scan import PartitionScanner
from oddsmith.api.predict import open_new_table
from oddsmith.api.reportable import Reportable
from oddsmith.dataset.dataset import ColumnRoles
from oddsmith.dataset.options import (
    TableKeywords,
)
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError, Parameter
from oddsmith.io import Table
from oddsmith.metrics import Estimate
from oddsmith.monitoring.drift import is_alert
from oddsmith.monitoring.monitor import DriftMonitor, collect_alerts
from oddsmith.monitoring.periods import Periods
from oddsmith.monitoring.profiles import build_score_reference
from oddsmith.monitoring.results import ColumnDrift, DriftSummary, MonitoringResult
from oddsmith.schema import ColumnKind
from oddsmith.serialization.artifact import ModelArtifact
from oddsmith.validation.predictions import Predictions

_MAX_EVALUATED_PROBABILITIES = 4_000_000  # the metrics of a larger table come from a sample


@dataclass(frozen=True, repr=False, eq=False)
class DriftReport(Reportable):
    """New rows against the training rows.

    `str` gives the terminal summary, and a notebook displays the report.
    """

    result: MonitoringResult

    @property
    def alerts(self) -> list[str]:
        """What has changed, with the columns that move the log-odds most coming first."""
        return list(map(str, self.result.alerts))

    @property
    def columns(self) -> list[ColumnDrift]:
        """Each column's `psi` and `log_odds_shift`, largest shift first."""
        return self.result.total.columns

    @property
    def score_psi(self) -> float | None:
        """The population stability index of the predicted probabilities."""
        return self.result.total.score_psi

    @property
    def flagged(self) -> float | None:
        """The share of rows predicted positive; None with three or more classes."""
        return self.result.total.flagged

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self.result.diagnostics

    def as_dict(self) -> dict[str, Any]:
        result = self.result
        summary = _serialize_summary(result.total) | {
            "training_flagged": result.training_flagged,
            "alerts": self.alerts,
            "warnings": self.warnings,
        }
        if result.periods:
            summary["periods"] = [
                {"period": each.period} | _serialize_summary(each) for each in result.periods
            ]
        return summary

    def html(self) -> str:
        from oddsmith.report.monitoring import render_monitoring

        return render_monitoring(self.result)

    def __repr__(self) -> str:
        from oddsmith.report.monitoring import format_monitoring

        return format_monitoring(self.result)


def monitor_table(
    artifact: ModelArtifact, data: object, time: str | None, options: TableKeywords
) -> DriftReport:
    model, evaluation = artifact.predictor, artifact.evaluation
    reference = model.reference or build_score_reference(evaluation.performance)
    columns = [*model.kinds, *filter(None, [time])]
    opened = open_new_table(data, artifact.read_options, columns, options, len(evaluation.classes))
    with opened as (table, backend):
        roles, kinds = _resolve_roles(artifact, table, time)
        periods = Periods([], [])
        if roles.time:
            reads = [each.read for each in table.create_partitions({roles.time: kinds[roles.time]})]
            periods = Periods.from_columns(
                roles.time, (x[roles.time] for x in backend.run_tasks(reads))
            )
        fraction = _MAX_EVALUATED_PROBABILITIES / len(evaluation.classes) / table.row_count
        scanner = PartitionScanner(
            artifact, reference.score_edges, table.name, roles, periods, fraction
        )
        tasks = [partial(scanner.scan, partition) for partition in table.create_partitions(kinds)]
        scan = reduce(add, progress.track(backend.run_tasks(tasks), "Scoring", len(tasks)))

    def compute_metrics(parts: list[Predictions]) -> dict[str, Estimate]:
        return Predictions.concat(parts).compute_metrics(evaluation.rule).metrics if parts else {}

    # An AUC from the training rows is optimistic, so any new rows would seem to fall below it.
    is_validated = evaluation.validation_method.code != "training_rows"
    held_out_auc = evaluation.performance.metrics["auc"] if is_validated else None
    monitor = DriftMonitor(model, reference, bool(roles.weight), held_out_auc, roles.time)
    inputs = replace(scan.parse_failures, drift=reduce(add, scan.statistics))
    if not inputs.drift.profile.weight_sum:
        raise InputError(f"{table.name} has no rows with a weight above 0.")
    metrics = compute_metrics(reduce(add, scan.predictions))
    total = monitor.summarize(None, inputs.drift, metrics)
    by_period = zip(periods.labels, scan.statistics[1:], scan.predictions[1:], strict=True)
    summaries = [
        monitor.summarize(label, statistics, compute_metrics(parts), len(periods.labels))
        for label, statistics, parts in by_period
    ]
    diagnostics = [*table.notes, *filterfalse(is_alert, inputs.collect_diagnostics(model))]
    if model.reference is None:
        diagnostics.append(Diagnostic("no_reference"))
    if roles.time and (undated_count := scan.statistics[0].row_count):
        diagnostics.append(
            Diagnostic("rows_without_period", roles.time, {"row_count": undated_count})
        )
    if empty := [each.period for each in summaries if not each.row_count]:
        diagnostics.append(Diagnostic("empty_periods", values={"periods": empty}))
    if metrics and not is_validated:
        diagnostics.append(Diagnostic("no_held_out_auc"))
    if metrics and fraction < 1:
        diagnostics.append(Diagnostic("subsampled_labels", values={"fraction": fraction}))
    return DriftReport(
        MonitoringResult(
            target=evaluation.target,
            kinds=model.kinds,
            reference=reference,
            training_profile=monitor.training_profile,
            training_flagged=monitor.get_flagged_rate(monitor.training_profile),
            held_out_auc=held_out_auc,
            total=total,
            periods=summaries,
            alerts=collect_alerts(total, summaries),
            diagnostics=diagnostics,
        )
    )


def _resolve_roles(
    artifact: ModelArtifact, table: Table, time: str | None
) -> tuple[ColumnRoles, dict[str, ColumnKind]]:
    """Return the roles whose columns `table` has, and the kind of every column to read."""
    target, weight, group = (
        name if name and table.has_column(name) else None
        for name in (artifact.labels.target, artifact.weight, artifact.group)
    )
    kinds = artifact.predictor.kinds
    for name, kind in ((target, "category"), (weight, "number"), (target and group, "category")):
        if name:
            kinds[name] = cast(ColumnKind, kind)
    if time:
        column = table.resolve_name(time)
        time = next((name for name in kinds if table.resolve_name(name) == column), column)
        inferred = table.infer_profile(column).kind
        kinds.setdefault(
            time, "date" if inferred == "date" else "number" if inferred == "number" else "category"
        )
        if kinds[time] == "text":
            raise InputError(t"{Parameter('time', time)} is free text, not dates or periods.")
    return ColumnRoles(target or "", weight, target and group, time), kinds


def _serialize_summary(summary: DriftSummary) -> dict[str, Any]:
    return {
        "rows": summary.row_count,
        "score_psi": summary.score_psi,
        "flagged": summary.flagged,
        "coverage": summary.coverage,
        "log_odds_shift": summary.log_odds_shift,
        "alerts": list(map(str, summary.alerts)),
        "columns": list(map(asdict, summary.columns)),
        "metrics": serialize_estimates(summary.metrics),
    }
