"""The default model where a weak prior is confidently wrong: wide tables, and rare columns.

python -m benchmarks.overconfidence
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss

from oddsmith import TabularClassifier

# Rows, columns beside the target, and the number of such tables. Two columns carry the signal.
WIDE_SHAPES = [(100, 50, 10), (200, 100, 10), (90, 1_000, 3), (100, 19_999, 1)]
TEST_ROW_COUNT = 1_000


def measure_wide_table(row_count, column_count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count + TEST_ROW_COUNT, column_count))
    y = 1.5 * (X[:, 0] - X[:, 1]) + rng.logistic(size=len(X)) > 0
    frame = pd.DataFrame(X).add_prefix("x")
    return [
        log_loss(
            y[row_count:],
            model.fit(frame[:row_count], y[:row_count]).predict_proba(frame[row_count:]),
        )
        for model in (TabularClassifier(), LogisticRegressionCV(scoring="neg_log_loss"))
    ]


def measure_rare_columns(max_count, seed):
    """Return the odds ratios of 21 columns that are set in 30 of 10,000 rows. The first is real."""
    rng = np.random.default_rng(seed)
    X = np.zeros((10_000, 22))
    X[:, -1] = rng.normal(size=len(X))
    for column in X.T[:-1]:
        column[rng.choice(len(X), 30, replace=False)] = rng.integers(1, max_count + 1, 30)
    y = X[:, -1] - 3.3 + 3 * (X[:, 0] > 0) + rng.logistic(size=len(X)) > 0
    probes = np.vstack([np.zeros(22), min(max_count, 2) * np.eye(22)[:-1]])
    logits = logit(TabularClassifier().fit(X, y).predict_proba(probes)[:, 1])
    return np.exp(logits[1:] - logits[0])


def main():
    warnings.simplefilter("ignore")
    print("| Shape | Tables | Log loss | Against `LogisticRegressionCV` | On the worst table |")
    print("|---|--:|--:|--:|--:|")
    for row_count, column_count, table_count in WIDE_SHAPES:
        ours, peer = np.transpose(
            [measure_wide_table(row_count, column_count, seed) for seed in range(table_count)]
        )
        changes = f"{ours.mean() / peer.mean() - 1:+.1%} | {(ours / peer).max() - 1:+.1%}"
        print(
            f"| {row_count} x {column_count:,} | {table_count} | {ours.mean():.3f} | {changes} |",
            flush=True,
        )
    for name, max_count in (("flags", 1), ("counts", 4)):
        ratios = np.array([measure_rare_columns(max_count, seed) for seed in range(10)])
        print(
            f"Rare {name}: {np.mean(np.abs(np.log2(ratios[:, 1:])) <= 1):.0%} of noise odds ratios "
            f"are within 0.5 to 2; a true 20 has the median estimate {np.median(ratios[:, 0]):.0f}."
        )


if __name__ == "__main__":
    main()
