"""Estimators with scikit-learn's interface."""

from oddsmith.estimators.logistic import LogisticRegression
from oddsmith.estimators.logistic_cv import LogisticRegressionCV
from oddsmith.estimators.path import LogisticPath, logistic_path

__all__ = ["LogisticPath", "LogisticRegression", "LogisticRegressionCV", "logistic_path"]
