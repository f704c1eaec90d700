"""The warnings about a fit."""

from collections.abc import Iterator

import numpy as np

from oddsmith.dataset.dataset import Dataset
from oddsmith.dataset.label_encoding import MAX_PLAUSIBLE_CLASSES
from oddsmith.dataset.partitioned import PartitionedDataset
from oddsmith.decision import DecisionRule
from oddsmith.diagnostics import Diagnostic
from oddsmith.formatting import format_threshold
from oddsmith.metrics import ClassificationMetrics, get_likeliest_classes
from oddsmith.model import AdditiveModel
from oddsmith.monitoring.input_checks import check_parse_failures
from oddsmith.schema import BOOLEAN_TOKENS, LevelCounts
from oddsmith.validation.cross_validation import ValidationResult
from oddsmith.validation.leakage import (
    detect_duplicate_rows,
    detect_target_leakage,
    find_repeated_identifiers,
)
from oddsmith.validation.predictions import Predictions, predict_dataset
from oddsmith.validation.sample_size import check_sample_size

_MAX_CODE_LENGTH = 3
_MIN_VARIANT_FRACTION = 0.1


def collect_diagnostics(
    dataset: Dataset,
    rows: PartitionedDataset,
    validation: ValidationResult,
    performance: ClassificationMetrics,
) -> list[Diagnostic]:
    """Return the warnings about the training `rows` and about their held-out metrics."""
    target, classes = dataset.labels.target, dataset.labels.classes_by_code
    diagnostics: list[Diagnostic] = [
        *check_parse_failures(rows.sample.frame),
        *_detect_case_variants({target: dataset.label_counts} | rows.level_counts),
    ]
    if len(classes) > MAX_PLAUSIBLE_CLASSES and not isinstance(classes[0], str):
        diagnostics.append(Diagnostic("numeric_classes", target, {"class_count": len(classes)}))
    diagnostics += detect_target_leakage(validation.models, performance)
    if validation.folds is not None:  # not a separate test table
        diagnostics += detect_duplicate_rows(rows.sample)
        identifiers = find_repeated_identifiers(dataset)
        diagnostics += [Diagnostic("repeated_identifier", name) for name in identifiers]
    return [
        *diagnostics,
        *check_sample_size(validation.predictions.y, validation.predictions.weight, classes),
    ]


def check_refitted_rule(
    model: AdditiveModel,
    rule: DecisionRule,
    validation: ValidationResult,
    performance: ClassificationMetrics,
) -> list[Diagnostic]:
    """Warn if a rule tuned out of time selects another share of the latest rows with `model`.

    Under drift, a model of all rows has another scale than the model of the earlier rows.
    """
    if rule.target is None or validation.method.code != "temporal_holdout":
        return []
    rows = Predictions.concat([predict_dataset(model, test) for _, test in validation.models])
    if rule.min_confidence is None:
        option, metric, scores = "threshold", "flagged", rows.probabilities
    else:
        option, metric = "min_confidence", "coverage"
        scores = get_likeliest_classes(rows.probabilities)[1]
    rate = performance.metrics[metric]
    saved_rate = float(np.average(scores >= getattr(rule, option), weights=rows.weight))
    if rate.value is None or (rate.low or 0) <= saved_rate <= (rate.high or 1):
        return []
    cutoff = np.quantile(scores, 1 - rate.value, weights=rows.weight, method="inverted_cdf")
    values = {"option": option, "cutoff": float(format_threshold(cutoff))}
    return [
        Diagnostic("refit_shift", values=values | {"saved_rate": saved_rate, "rate": rate.value})
    ]


def _detect_case_variants(columns: dict[str, LevelCounts]) -> Iterator[Diagnostic]:
    """Warn of short codes such as Aa and aa, both frequent, that were merged into one level."""
    for name, levels in columns.items():
        for key, counts in levels.counts.items():
            if len(key) <= _MAX_CODE_LENGTH and len(counts) > 1 and key not in BOOLEAN_TOKENS:
                min_count = _MIN_VARIANT_FRACTION * sum(counts.values())
                variants = sorted(label for label, count in counts.items() if count > min_count)
                if len(variants) > 1 == len(set(map(str.casefold, variants))):
                    yield Diagnostic("merged_case_variants", name, {"variants": variants})
                    break
