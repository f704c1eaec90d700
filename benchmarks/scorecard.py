"""`fit --binned` beside optbinning's `Scorecard`, on the same folds and monotone constraints.

python -m benchmarks.scorecard [NAME ...]

Times are the median CPU seconds of one fit on a frame, with one BLAS thread.
"""

import sys
import time
import warnings

import numpy as np
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import oddsmith
from benchmarks.quality_tables import Table

# Each table with the columns that raise and that lower the rate of its rarer class.
CASES = [
    (Table("german.data", "20"), ["1", "7"], ["12"]),
    (Table("modeldata/credit_data", "Status"), ["Amount"], ["Seniority", "Income", "Assets"]),
    (Table("modeldata/lending_club", "Class"), ["int_rate", "inq_last_6mths"], ["annual_inc"]),
    (Table("AER/HMDA", "deny"), ["pirat", "lvrat", "chist"], []),
    (Table("Telco-Customer-Churn.csv", "Churn", "customerID"), [], ["tenure"]),
    (Table("adult.data", "14"), ["4", "12"], []),
]


def build_optbinning(X, increasing, decreasing):
    trends = dict.fromkeys(increasing, "ascending") | dict.fromkeys(decreasing, "descending")
    process = BinningProcess(
        list(X),
        categorical_variables=list(X.select_dtypes(exclude="number")),
        binning_fit_params={name: {"monotonic_trend": trend} for name, trend in trends.items()},
    )
    return Scorecard(process, LogisticRegression(max_iter=1000))


def build_binned(X, increasing, decreasing):
    return oddsmith.TabularClassifier(binned=True, increasing=increasing, decreasing=decreasing)


def build_additive(X, increasing, decreasing):
    return oddsmith.TabularClassifier(interactions=0, increasing=increasing, decreasing=decreasing)


def cross_validate(build, X, y, constraints):
    """Return the mean log loss, the mean AUC and the median CPU time over five folds."""
    results = []
    for training, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        model, X_train = build(X, *constraints), X.iloc[training]
        start = time.process_time()
        model.fit(X_train, y[training])
        seconds = time.process_time() - start
        probabilities = model.predict_proba(X.iloc[test])[:, 1]
        scores = log_loss(y[test], probabilities), roc_auc_score(y[test], probabilities)
        results.append((*scores, seconds))
    losses, aucs, times = np.transpose(results)
    return losses.mean(), aucs.mean(), np.median(times)


def main(names):
    print("table", "model", "log loss", "AUC", "seconds", sep="\t")
    for table, *constraints in CASES:
        if names and table.name not in names:
            continue
        X, labels = table.read()
        y = (labels == labels.value_counts().idxmin()).to_numpy(int)
        for build in (build_optbinning, build_binned, build_additive):
            results = (f"{value:.4f}" for value in cross_validate(build, X, y, constraints))
            print(table.name, build.__name__.removeprefix("build_"), *results, sep="\t", flush=True)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        main(sys.argv[1:])
