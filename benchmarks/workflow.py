"""Time `fit` and `predict` on tables, beside pandas with scikit-learn's usual pipeline.

python -m benchmarks.workflow [CASE ...]
"""

import json
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from benchmarks.customers import fit_baseline, make_customers

ODDSMITH = [sys.executable, "-m", "oddsmith"]
SHAPES = {
    "usual": {"rows": 20_000},
    "rows": {"rows": 200_000},
    "columns": {"rows": 20_000, "numbers": 200, "categories": 100},
    "levels": {"rows": 20_000, "levels": 1200},
    "classes": {"rows": 20_000, "classes": 20},
    "million": {"rows": 1_000_000},
}
BASELINE_FIT = """
import pickle, sys, pandas
from benchmarks.customers import fit_baseline
model, loss = fit_baseline(pandas.read_csv(sys.argv[1]))
pickle.dump(model, open(sys.argv[2], "wb"))
print(loss)
"""
BASELINE_PREDICT = """
import pickle, sys, pandas
model = pickle.load(open(sys.argv[1], "rb"))
probabilities = model.predict_proba(pandas.read_csv(sys.argv[2]))
out = pandas.DataFrame(probabilities[:, 1:] if probabilities.shape[1] == 2 else probabilities)
out.insert(0, "prediction", model.classes_[probabilities.argmax(axis=1)])
out.to_csv(sys.argv[3], index=False)
"""
# A child inherits its parent's peak memory, so a small intermediate process measures it.
MEASURE_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def measure_process(*command):
    """Run a command. Return its seconds, its peak megabytes and its output."""
    call = [sys.executable, "-c", MEASURE_SCRIPT, *map(str, command)]
    process = subprocess.run(call, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(process.stderr)
    *output, measurements = process.stdout.splitlines()
    return *map(float, measurements.split()), "\n".join(output)


def measure_best(*command):
    return min(measure_process(*command) for _ in range(2))


def print_row(job, actual, baseline):
    cells = (
        f"{seconds:.2f} s, {megabytes:,.0f} MB" for seconds, megabytes, _ in (actual, baseline)
    )
    print(f"| {job} | {' | '.join(cells)} | {baseline[0] / actual[0]:.1f}x |", flush=True)


def benchmark_commands(name, directory):
    data, model, pickle_path, out = (
        directory / n for n in ("t.csv", "m.json", "m.pickle", "out.csv")
    )
    from oddsmith.io import write_table

    write_table(data, [{k: v.to_numpy() for k, v in make_customers(**SHAPES[name]).items()}])
    actual = measure_best(*ODDSMITH, "fit", data, "--target", "y", "-o", model, "--json")
    baseline = measure_best(sys.executable, "-c", BASELINE_FIT, data, pickle_path)
    loss = json.loads(actual[2])["metrics"]["log_loss"]["value"]
    print_row(f"fit, {name} (log loss {loss:.3f}; {float(baseline[2]):.3f})", actual, baseline)
    actual = measure_best(*ODDSMITH, "predict", model, data, "-o", out)
    print_row(
        f"predict, {name}",
        actual,
        measure_best(sys.executable, "-c", BASELINE_PREDICT, pickle_path, data, out),
    )


def benchmark_startup(directory):
    data = directory / "small.csv"
    make_customers(1000, numbers=14, categories=6).to_csv(data, index=False)
    imports = sys.executable, "-c", "import pandas, sklearn.linear_model"
    runs = [
        (
            measure_process(*ODDSMITH, "fit", data, "--target", "y"),
            measure_process(*imports),
            measure_process(*ODDSMITH, "--help"),
        )
        for _ in range(5)
    ]
    fit, baseline, help = map(min, zip(*runs, strict=True))
    print_row("fit, 1,000 x 20, against the imports alone", fit, baseline)
    print_row("--help, against the same", help, baseline)


def benchmark_in_process(directory):
    import oddsmith

    def compare_times(job, actual, baseline, number=1):
        times = [
            min(timeit.repeat(f, number=number, repeat=3)) / number for f in (actual, baseline)
        ]
        cells = " | ".join(f"{1000 * seconds:,.2f} ms" for seconds in times)
        print(f"| {job} | {cells} | {times[1] / times[0]:.1f}x |", flush=True)

    for rows in (1000, 20_000):
        table = make_customers(rows)
        compare_times(
            f"fit, a frame of {rows:,}",
            lambda t=table: oddsmith.fit(t, "y"),
            lambda t=table: fit_baseline(t),
        )
    model, (pipeline, _) = oddsmith.fit(table, "y"), fit_baseline(table)
    frame = table.drop(columns="y").dropna()[:1]
    row = frame.to_dict("list")
    for form, data in (("dict", row), ("frame", frame)):
        compare_times(
            f"one row, a {form}",
            lambda g=data: model.predict_proba(g),
            lambda: pipeline.predict_proba(frame),
            100,
        )


if __name__ == "__main__":
    special_cases = {"start": benchmark_startup, "python": benchmark_in_process}
    print("| Job | Oddsmith | pandas and scikit-learn | Speed-up |\n|---|---|---|---|")
    for case in sys.argv[1:] or [*special_cases, *SHAPES]:
        with tempfile.TemporaryDirectory() as directory:
            special_cases[case](Path(directory)) if case in special_cases else benchmark_commands(
                case, Path(directory)
            )
