"""Formulas against `statsmodels.formula.api.logit`: `python -m benchmarks.formula [NAME...]`.

Both sides start from a data frame. By default Oddsmith also refits for a likelihood-ratio test of
each term; with `wald=True` it does what statsmodels does.
statsmodels differentiates by matrix column, so only the deviance is compared.
"""

import sys
import warnings
from functools import partial

import statsmodels.formula.api as smf

import oddsmith
from benchmarks.infer import make_table
from benchmarks.timing import measure_best_time

LINEAR = "y ~ " + " + ".join(f"x{j}" for j in range(10))
NONLINEAR = "y ~ x0 * c0 + bs(x1, df=5) + x2 + I(x2 ** 2) + x3 * x4 + x5 + x6 + x7 + x8 + x9"

PROBLEMS = {  # the row count, the formula, and whether to compute marginal effects
    "1M-spline-margins": (1_000_000, "y ~ x0 * x1 + bs(x2, df=4) + x3 + c0", True),
    "1M-linear-margins": (1_000_000, LINEAR, True),
    "1M-nonlinear": (1_000_000, NONLINEAR, False),
    "1k-linear": (1_000, LINEAR, False),
    "1k-nonlinear": (1_000, NONLINEAR, False),
}


def fit_oddsmith(frame, formula, margins, wald=False):
    return oddsmith.infer(frame, formula=formula, margins=margins, wald=wald).deviance


def fit_statsmodels(frame, formula, margins):
    result = smf.logit(formula, frame).fit(disp=0)
    if margins:
        result.get_margeff()
    return -2 * result.llf


def main():
    warnings.simplefilter("error", oddsmith.OddsmithWarning)
    print("| Problem | statsmodels (s) | Wald (s) | Speed-up | Default (s) | Speed-up | Gap |")
    print("|---" * 7 + "|")
    for name in sys.argv[1:] or PROBLEMS:
        row_count, *options = PROBLEMS[name]
        frame = make_table(row_count, 10, categorical_count=1)
        arguments, budget = (frame, *options), 5 if row_count > 1_000 else 1
        baseline, expected = measure_best_time(partial(fit_statsmodels, *arguments), budget)
        runs = [
            measure_best_time(partial(fit_oddsmith, *arguments, w), 1, 2) for w in (True, False)
        ]
        error = max(abs(actual / expected - 1) for _, actual in runs)
        timings = " | ".join(f"{seconds:.3g} | {baseline / seconds:.1f}" for seconds, _ in runs)
        print(f"| {name} | {baseline:.3g} | {timings} | {error:.0e} |", flush=True)


if __name__ == "__main__":
    main()
