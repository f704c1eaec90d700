"""`oddsmith.evaluate` against `roc_auc_score` alone: `python -m benchmarks.metrics [NAME...]`."""

import sys
from functools import partial
from timeit import repeat

import numpy as np
from sklearn.metrics import roc_auc_score

import oddsmith


def make_binary_problem(rows, shift=-1.0, digits=None, weighted=False, labels=None):
    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(-rng.normal(shift, 1.5, rows)))
    y = (rng.random(rows) < p).astype(int)
    return (
        y if labels is None else np.array(labels)[y],
        p if digits is None else p.round(digits),
        rng.lognormal(size=rows) if weighted else None,
    )


def make_multiclass_problem(rows, classes):
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.full(classes, 0.5), rows)
    return (rng.random((rows, 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1), p, None


PROBLEMS = {
    "10M": partial(make_binary_problem, 10_000_000),
    "10M-balanced": partial(make_binary_problem, 10_000_000, shift=0),
    "10M-rare": partial(make_binary_problem, 10_000_000, shift=-6),
    "10M-ties": partial(make_binary_problem, 10_000_000, digits=2),
    "10M-weighted": partial(make_binary_problem, 10_000_000, weighted=True),
    "1M-words": partial(make_binary_problem, 1_000_000, labels=["no", "yes"]),
    "100k": partial(make_binary_problem, 100_000),
    "1k": partial(make_binary_problem, 1_000),
    "1M-10-classes": partial(make_multiclass_problem, 1_000_000, 10),
    "20k-1000-classes": partial(make_multiclass_problem, 20_000, 1000),
}


def main():
    print("| Scores | `roc_auc_score` (s) | `evaluate` (s) | Speed-up |\n|---|---|---|---|")
    for name in sys.argv[1:] or PROBLEMS:
        y, p, weight = PROBLEMS[name]()
        calls = (
            partial(roc_auc_score, y, p, sample_weight=weight, multi_class="ovr"),
            partial(oddsmith.evaluate, y, p, weight=weight),
        )
        runs = 4 if p.size >= 1_000_000 else 20
        sklearn_seconds, oddsmith_seconds = (
            min(repeat(call, number=1, repeat=runs)) for call in calls
        )
        speedup = sklearn_seconds / oddsmith_seconds
        print(f"| {name} | {sklearn_seconds:.3g} | {oddsmith_seconds:.3g} | {speedup:.1f} |")


if __name__ == "__main__":
    main()
