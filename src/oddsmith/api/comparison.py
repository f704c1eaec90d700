"""`Comparison`, and `compare` for the scores of any two models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs

from oddsmith.api.evaluate import serialize_estimates
from oddsmith.api.prediction_inputs import (
    read_groups,
    read_ranking_scores,
    read_scores,
    read_weights,
)
from oddsmith.api.reportable import Reportable
from oddsmith.decision import DecisionOptions
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError
from oddsmith.metrics import Difference
from oddsmith.validation.comparison import (
    Candidate,
    ComparedModel,
    ComparisonResult,
    compare_candidates,
)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Reportable):
    """Models evaluated on the same rows, with paired differences from the first.

    `str` gives the terminal summary, and a notebook displays the report.
    """

    result: ComparisonResult

    @property
    def models(self) -> list[ComparedModel]:
        """Each model's `name`, `metrics` and `differences`."""
        return self.result.models

    @property
    def differences(self) -> dict[str, Difference]:
        """The second model minus the first, by metric."""
        return self.models[1].differences

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self.result.diagnostics

    def as_dict(self) -> dict[str, Any]:
        classes = self.result.classes_by_code
        models: list[dict[str, Any]] = [
            {
                "name": each.name,
                "threshold": each.threshold,
                "metrics": serialize_estimates(each.metrics),
            }
            for each in self.models
        ]
        for summary, model in zip(models[1:], self.models[1:], strict=True):
            summary["differences"] = {
                name: structs.asdict(x) for name, x in model.differences.items()
            }
        return {
            "target": self.result.target,
            "classes": sorted(classes),
            "positive": classes[1] if len(classes) == 2 else None,
            "rows": self.result.row_count,
            "models": models,
            "warnings": self.warnings,
        }

    def html(self) -> str:
        from oddsmith.report.comparison import render_comparison

        return render_comparison(self.result)

    def __repr__(self) -> str:
        from oddsmith.report.comparison import format_comparison

        return format_comparison(self.result)


def compare(
    y: Any,
    first: Any,
    second: Any,
    *,
    positive: object = None,
    threshold: float | None = None,
    weight: Any = None,
    group: Any = None,
    classes: Any = None,
) -> Comparison:
    """Compare two models' probabilities for the same rows.

    Parameters
    ----------
    y : array-like of shape (rows,)
        The true labels.
    first, second : array-like of shape (rows, classes) or (rows,)
        Probabilities, as for `evaluate`. A single column with values outside [0, 1], such as a
        credit score, gets only the ranking metrics.
    positive : label, optional
        The positive class. A single column needs it, unless the labels are a pair such as 0/1.
    threshold : float, optional
        Predict the positive class from this probability up. The default is 0.5.
    weight : array-like of shape (rows,), optional
        Sampling weights.
    group : array-like of shape (rows,), optional
        Rows with equal values are treated as correlated.
    classes : sequence of labels, optional
        The class of each column of probabilities. The default is the sorted labels.

    Returns
    -------
    Comparison
        Its `differences` are `second` minus `first`.

    See Also
    --------
    compare_models : Saved models and columns of scores, on a table.

    Examples
    --------
    >>> y = [0, 0, 1, 1]
    >>> oddsmith.compare(y, [0.1, 0.6, 0.4, 0.9], [0.1, 0.3, 0.7, 0.9]).differences["auc"].value
    0.25
    """
    candidates, encodings = [], []
    for name, values in (("first", first), ("second", second)):
        ranking_scores = read_ranking_scores(values, name)
        probabilities = values if ranking_scores is None else np.zeros(len(ranking_scores))
        classes_by_code, codes, scores = read_scores(y, probabilities, positive, classes)
        rule = DecisionOptions(threshold=threshold).build_rule(len(classes_by_code))
        candidates.append(
            Candidate(name, scores, rule)
            if ranking_scores is None
            else Candidate(name, ranking_scores, None)
        )
        encodings.append(classes_by_code)
    if encodings[0] != encodings[1]:
        raise InputError(f"first has the classes {encodings[0]}, but second has {encodings[1]}.")
    weight, group = read_weights(weight, len(codes)), read_groups(group, len(codes))
    target = str(getattr(y, "name", None) or "y")
    return Comparison(compare_candidates(candidates, target, classes_by_code, codes, weight, group))
