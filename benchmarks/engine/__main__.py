"""python -m benchmarks.engine [NAME ...] [--scale S] [--search {known,all}]

The tolerance of each problem's fastest known peer is searched for once and cached. That peer is
then timed alternately with Oddsmith.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

from benchmarks.engine.comparison import (
    PREDICTION_BENCHMARKS,
    read_json,
    run_benchmark,
    update_json,
)
from benchmarks.engine.problems import BENCHMARKS
from benchmarks.engine.results import Result, draw_chart

RESULTS_PATH = Path(__file__).with_name("results.json")
CHART_PATH = Path(__file__).parents[2] / "docs" / "images" / "speed.png"


def main():
    names = [*BENCHMARKS, *PREDICTION_BENCHMARKS]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", default=names, help=" ".join(names))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the generated rows")
    parser.add_argument(
        "--search", choices=["known", "all"], help="search again: the known peer, or all peers"
    )
    options = parser.parse_args()
    print("| Problem | Fastest peer | Peer | Oddsmith | Speed-up | Gap: ours, peer's |")
    print("|---|---|--:|--:|--:|---|")
    for name in options.names:
        # A process for each problem: the search forks, which a peer's OpenMP does not survive.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
            result = process.submit(run_benchmark, name, options).result()
        print(result.format_row(), flush=True)
        if options.scale == 1:
            update_json(RESULTS_PATH, name, asdict(result))
    results = read_json(RESULTS_PATH)
    if options.scale == 1 and results.keys() >= set(names):
        draw_chart([Result(**results[name]) for name in names], CHART_PATH)


if __name__ == "__main__":
    main()
