"""Times Oddsmith and the fastest peer alternately on one problem."""

import json
import warnings
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import oddsmith
from benchmarks.engine.legacy_peers import run_in_legacy_interpreter, time_prediction
from benchmarks.engine.peer_search import (
    THREAD_COUNTS,
    PeerConfig,
    compute_gap,
    find_fastest_peer,
    warm_up,
)
from benchmarks.engine.peers import fit_oddsmith
from benchmarks.engine.problems import BENCHMARKS, make_dense
from benchmarks.engine.results import Result
from benchmarks.timing import measure_best_time

FASTEST_PEERS_PATH = Path(__file__).with_name("fastest.json")
PREDICTION_BENCHMARKS = {
    "proba-one": ("predict_proba, one row", 1),
    "proba-many": ("predict_proba, 1M rows", 1e6),
}
ROUND_COUNT = 5
ROUND_SECONDS = 0.5  # Each library repeats its fit for this long in each round.
MAX_PEER_SECONDS = 30.0  # No round starts once the peer's fits have taken this long.


def read_json(path):
    return json.loads(path.read_text()) if path.exists() else {}


def update_json(path, name, value):
    path.write_text(json.dumps(read_json(path) | {name: value}, indent=1))


def get_fastest_peer(name, problem, options):
    """Return the cached configuration, or search for it."""
    key = name if options.scale == 1 else f"{name} x {options.scale}"
    if options.search or key not in read_json(FASTEST_PEERS_PATH):
        fastest = find_fastest_peer(problem, BENCHMARKS[name], options.search == "all")
        update_json(FASTEST_PEERS_PATH, key, asdict(fastest))
    return PeerConfig(**read_json(FASTEST_PEERS_PATH)[key])


def compare_fit(name, options):
    benchmark = BENCHMARKS[name]
    problem = benchmark.make_problem(options.scale)
    time_oddsmith = partial(measure_best_time, partial(fit_oddsmith, problem), ROUND_SECONDS)
    config = get_fastest_peer(name, problem, options)
    warm_up(config, problem)
    oddsmith_runs, peer_runs, configs = [time_oddsmith()], [], []
    untried = [replace(config, thread_count=count) for count in THREAD_COUNTS]
    while len(peer_runs) < ROUND_COUNT and sum(run[0] for run in peer_runs) < MAX_PEER_SECONDS:
        # The peer tries each thread count, then keeps the fastest.
        configs.append(
            untried.pop(0) if untried else configs[np.argmin([run[0] for run in peer_runs])]
        )
        peer_runs.append(configs[-1].measure_time(problem, ROUND_SECONDS))
        oddsmith_runs.append(time_oddsmith())
    values = [problem.compute_objectives(runs[-1][1]) for runs in (oddsmith_runs, peer_runs)]
    gaps = [compute_gap(value, np.minimum(*values)) for value in values]
    seconds = [min(seconds for seconds, _ in runs) for runs in (oddsmith_runs, peer_runs)]
    return Result(benchmark.title, config.peer, *seconds, gaps)


def compare_prediction(name, scale):
    title, row_count = PREDICTION_BENCHMARKS[name]
    training, X = (
        make_dense(2000, 50),
        make_dense(max(2, row_count * scale), 50).X[: int(row_count)],
    )
    estimators = {"oddsmith": oddsmith.LogisticRegression, "scikit-learn": LogisticRegression}
    seconds = {
        name: measure_best_time(
            partial(make().fit(training.X, training.y).predict_proba, X), ROUND_SECONDS, min_calls=2
        )[0]
        for name, make in estimators.items()
    }
    seconds["intelex"], _ = run_in_legacy_interpreter(
        time_prediction, training.X, training.y, X, ROUND_SECONDS
    )
    oddsmith_seconds = seconds.pop("oddsmith")
    peer = min(seconds, key=seconds.get)
    return Result(title, peer, oddsmith_seconds, seconds[peer])


def run_benchmark(name, options):
    warnings.simplefilter("ignore")
    warnings.simplefilter("default", oddsmith.OddsmithWarning)
    if name in PREDICTION_BENCHMARKS:
        return compare_prediction(name, options.scale)
    return compare_fit(name, options)
