"""python -m benchmarks.cores [CORE_COUNT ...]: the time of a fit by the number of cores.

Each core count runs in a process of its own. Equal checksums mean bitwise equal coefficients.
The argument `profile` reports task counts and serial fractions, which needs only one core.
"""

import os
import subprocess
import sys
import time
import zlib
from collections import Counter
from functools import partial, reduce
from unittest import mock

from benchmarks.engine import problems
from benchmarks.timing import measure_best_time
from oddsmith import LogisticRegression

PROBLEMS = {
    "1M x 50": lambda: problems.make_dense(1_000_000, 50, 0.9),
    "200k x 200, 10 classes": lambda: problems.make_multiclass(200_000, 200, 10, 0.5, 2),
    "embeddings, 60k x 256, 200 classes": lambda: problems.make_embeddings(60_000, 256, 200),
    "50k x 128, 1,000 classes": lambda: problems.make_multiclass(50_000, 128, 1000, 0.3, 2),
}


def time_problems():
    for name, make_problem in PROBLEMS.items():
        problem = make_problem()
        fit = partial(LogisticRegression().fit, problem.X, problem.y)
        seconds, model = measure_best_time(fit, budget=2, min_calls=2)
        print(f"  {name}: {seconds:.3f} s, checksum {zlib.crc32(model.coef_):08x}", flush=True)


def profile_problems():
    """Measure the CPU time outside the parallel tasks, and Amdahl's bound for 16 cores."""
    task_seconds = Counter()  # by the number of tasks in the pass

    def reduce_and_time(tasks, add):
        def run_task(task):
            start = time.thread_time()
            result = task()
            task_seconds[len(tasks)] += time.thread_time() - start
            return result

        return reduce(add, map(run_task, tasks))

    for name, make_problem in PROBLEMS.items():
        problem = make_problem()
        LogisticRegression().fit(problem.X[:2000, :5], problem.y[:2000] % 3)  # Loads the kernels.
        task_seconds.clear()
        with (
            mock.patch("oddsmith.blocks.memory.reduce_ordered", reduce_and_time),
            mock.patch("oddsmith.blocks.parallel.reduce_ordered", reduce_and_time),
        ):
            start = time.thread_time()
            LogisticRegression().fit(problem.X, problem.y)
            seconds = time.thread_time() - start
        serial_seconds = seconds - task_seconds.total()
        parallel_seconds = sum(part / min(count, 16) for count, part in task_seconds.items())
        print(
            f"  {name}: {task_seconds.most_common(1)[0][0]} tasks, "
            f"{serial_seconds / seconds:.1%} serial of {seconds:.2f} s, "
            f"at most {seconds / (serial_seconds + parallel_seconds):.1f}x on 16 cores",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:] == ["profile"]:
        sys.exit(profile_problems())
    for core_count in sys.argv[1:] or ["1", str(os.process_cpu_count())]:
        print(f"{core_count} cores", flush=True)
        command = [sys.executable, "-c", "from benchmarks.cores import *; time_problems()"]
        subprocess.run(command, env=os.environ | {"LOKY_MAX_CPU_COUNT": core_count}, check=True)
