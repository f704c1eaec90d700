"""Test log loss and CPU time of the default model, beside boosting and a hand-built pipeline.

python -m benchmarks.quality [choosing | reporting] [NAME ...]

The boosting peers take most of an hour, so their results are cached in quality_cache.json.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks import quality_models
from benchmarks.quality_tables import CHOOSING, REPORTING

LARGE_ROW_COUNT = 3_000
LARGE_MODELS = ("ebm", "oddsmith", "additive", "lightgbm", "pipeline")
SMALL_MODELS = ("pipeline", "oddsmith")
CACHED_MODELS = ("ebm", "lightgbm")
TITLES = {
    "ebm": "EBM",
    "oddsmith": "Oddsmith",
    "additive": "No pairs",
    "lightgbm": "LightGBM",
    "pipeline": "Pipeline",
}
CACHE_PATH = Path(__file__).with_name("quality_cache.json")
CHART_PATH = Path(__file__).parents[1] / "docs" / "images" / "accuracy.png"


def measure_model(model, X, y):
    """Return the mean log loss and CPU seconds. A smaller table is split more often."""
    split_count = 1 if len(y) >= LARGE_ROW_COUNT else 4 if len(y) >= 1_000 else 8
    splits = RepeatedStratifiedKFold(n_splits=4, n_repeats=2, random_state=0).split(y, y)
    predict, results = getattr(quality_models, f"predict_{model}"), []
    for _, (train, test) in zip(range(split_count), splits, strict=False):
        start = time.process_time()
        probabilities = predict(X.iloc[train], y[train], X.iloc[test])
        seconds = time.process_time() - start
        results.append((log_loss(y[test], probabilities), seconds))
    return np.mean(results, axis=0).tolist()


def measure_or_load(model, name, X, y):
    if model not in CACHED_MODELS:
        return measure_model(model, X, y)
    cache = json.loads(CACHE_PATH.read_text()) if CACHE_PATH.exists() else {}
    if (key := f"{model} {name}") not in cache:
        cache[key] = measure_model(model, X, y)
        CACHE_PATH.write_text(json.dumps(cache))
    return cache[key]


def compare_models(tables, models):
    """Print each model's loss relative to the first one's, and return those ratios."""
    titles = [TITLES[model] for model in models]
    header = ["Table", "Rows", f"{titles[0]}'s log loss", *titles[1:]]
    print(f"| {' | '.join(header)} | CPU s: {titles[0]}, {titles[1]} |")
    print("|---" + "|--:" * (len(models) + 2) + "|")
    ratios, seconds = [], []
    for name, X, y in tables:
        losses, times = np.transpose([measure_or_load(model, name, X, y) for model in models])
        ratios.append(losses[1:] / losses[0])
        seconds.append(times)
        cells = f"{losses[0]:.4f} | {format_ratios(ratios[-1])} | {format_seconds(times)}"
        print(f"| {name} | {len(y):,} | {cells} |", flush=True)
    mean, total = np.exp(np.log(ratios).mean(axis=0)), np.sum(seconds, axis=0)
    print(f"| **Geometric mean; total** | | | {format_ratios(mean)} | {format_seconds(total)} |")
    print(f"| **Median** | | | {format_ratios(np.median(ratios, axis=0))} | |\n")
    return np.append(1, mean), total


def format_ratios(ratios):
    return " | ".join(f"{ratio - 1:+.1%}" for ratio in ratios)


def format_seconds(seconds):
    return f"{seconds[0]:,.{0 if seconds[0] >= 10 else 2}f}, {seconds[1]:.2f}"


def draw_chart(ratios, seconds, table_count):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(6, 4.6), layout="constrained")
    for model, ratio, total in zip(LARGE_MODELS, ratios, seconds, strict=True):
        color = "#0b6bcb" if model in ("oddsmith", "additive") else "#6b7280"
        point = total, 100 * (ratio - 1)
        axes.plot(*point, "o", color=color, markersize=9)
        axes.annotate(
            TITLES[model], point, (0, 9), textcoords="offset points", ha="center", color=color
        )
    axes.set(
        xscale="log",
        xlabel="CPU seconds, in total",
        ylabel="Test log loss above EBM's, % (lower is better)",
        title=f"Accuracy and time on {table_count} public tables",
    )
    axes.margins(0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART_PATH, dpi=150)


def main(half="reporting", *names):
    warnings.simplefilter("ignore")
    large, small = [], []
    for table in {"choosing": CHOOSING, "reporting": REPORTING}[half]:
        if not names or table.name in names:
            X, labels = table.read()
            y = np.unique(labels, return_inverse=True)[1]
            (large if len(y) >= LARGE_ROW_COUNT else small).append((table.name, X, y))
    for _, X, y in (large + small)[:2]:  # imports and kernel loading are not part of a fit
        for model in SMALL_MODELS:
            measure_model(model, X, y)
    if large:
        ratios, seconds = compare_models(large, LARGE_MODELS)
        if half == "reporting" and not names:
            draw_chart(ratios, seconds, len(large))
    if small:
        compare_models(small, SMALL_MODELS)


if __name__ == "__main__":
    main(*sys.argv[1:])
