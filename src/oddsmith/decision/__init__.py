"""Decision rules, cost matrices and threshold tuning."""

from oddsmith.decision.options import DecisionOptions
from oddsmith.decision.rules import DecisionRule
from oddsmith.decision.threshold_tuning import check_target, tune_threshold

__all__ = ["DecisionOptions", "DecisionRule", "check_target", "tune_threshold"]
