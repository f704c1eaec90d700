"""Best-of-n timing."""

import time


def measure_best_time(call, budget, min_calls=1):
    """Repeat `call` for `budget` seconds. Return the minimum time and the last result."""
    times = []
    while len(times) < min_calls or sum(times) < budget:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result
