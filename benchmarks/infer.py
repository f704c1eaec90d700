"""`oddsmith.infer` against statsmodels: `python -m benchmarks.infer [NAME...]`.

With `wald=True`, `infer` does what statsmodels does, and also reads the frame and proves that the
classes are not separated. By default it then refits once per term, for a likelihood-ratio test.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm

import oddsmith
from benchmarks.timing import measure_best_time


def make_table(row_count, numeric_count, correlation=0.0, class_count=2, categorical_count=0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((numeric_count, row_count))
    if correlation:
        X += rng.standard_normal(row_count) * np.sqrt(correlation / (1 - correlation))
    logits = rng.normal(0, 1 / np.sqrt(numeric_count), (class_count, numeric_count)) @ X
    frame = pd.DataFrame(X.T, columns=[f"x{j}" for j in range(numeric_count)], copy=False)
    for index in range(categorical_count):
        codes = rng.integers(0, 10, row_count)
        logits += rng.normal(0, 0.3, (class_count, 10))[:, codes]
        frame[f"c{index}"] = pd.Categorical.from_codes(codes, list("abcdefghij"))
    return frame.assign(y=(logits + rng.gumbel(size=logits.shape)).argmax(axis=0))


PROBLEMS = {
    "1Mx50": partial(make_table, 1_000_000, 50),
    "1Mx50-correlated": partial(make_table, 1_000_000, 50, correlation=0.7),
    "300kx10+5-categories": partial(make_table, 300_000, 10, categorical_count=5),
    "100kx20-5-classes": partial(make_table, 100_000, 20, class_count=5),
    "20kx200": partial(make_table, 20_000, 200),
    "1kx10": partial(make_table, 1_000, 10),
}


def fit_oddsmith(frame, wald):
    table = oddsmith.infer(frame, "y", wald=wald).table
    return np.array([table["coef"], table["se"]])


def fit_statsmodels(frame, X):
    model = sm.Logit if frame.y.max() == 1 else sm.MNLogit
    result = model(frame.y.to_numpy(), X).fit(disp=0)
    return np.array([result.params.T.ravel(), result.bse.T.ravel()])


def main():
    warnings.simplefilter("error", oddsmith.OddsmithWarning)
    print("| Table | statsmodels (s) | Wald (s) | Speed-up | Default (s) | Speed-up | Gap |")
    print("|---" * 7 + "|")
    for name in sys.argv[1:] or PROBLEMS:
        frame = PROBLEMS[name]()
        # The time of statsmodels excludes building its design matrix.
        X = pd.get_dummies(frame.drop(columns="y"), drop_first=True, dtype=float)
        X = sm.add_constant(X.to_numpy())
        baseline, expected = measure_best_time(partial(fit_statsmodels, frame, X), 0.5, 4)
        del X
        runs = [measure_best_time(partial(fit_oddsmith, frame, w), 1, 4) for w in (True, False)]
        error = max(np.abs((actual - expected) / expected[1]).max() for _, actual in runs)
        timings = " | ".join(f"{seconds:.3g} | {baseline / seconds:.1f}" for seconds, _ in runs)
        print(f"| {name} | {baseline:.3g} | {timings} | {error:.0e} |", flush=True)


if __name__ == "__main__":
    main()
