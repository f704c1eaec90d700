"""Searches the peers, tolerances and thread counts for the fastest that reaches the optimum."""

import math
import multiprocessing
import os
import sys
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.engine.legacy_peers import (
    LEGACY_FITS,
    make_warm_up_data,
    run_in_legacy_interpreter,
    time_fit,
)
from benchmarks.engine.peers import fit_oddsmith, get_peers
from benchmarks.timing import measure_best_time

MAX_GAP = 1e-7
CORE_COUNT = os.process_cpu_count()
THREAD_COUNTS = sorted({CORE_COUNT, 1}, reverse=True)
WARM_UP_TIMEOUT_SECONDS = 30.0
TOLERANCE_DIGITS = {"adelie": (2, 14), "intelex lbfgs": (-3, 7)}  # each has its own scale
TIMEOUT_FACTOR = 1.15  # a trial is stopped once it has run this many times the best so far


@dataclass(frozen=True)
class PeerConfig:
    peer: str
    tol: float
    thread_count: int

    def measure_time(self, problem, budget, timeout=0.0):
        if self.peer in LEGACY_FITS:
            fit = problem.X, problem.y, problem.Cs, problem.l1_ratio, self.tol, self.thread_count
            return run_in_legacy_interpreter(time_fit, self.peer, *fit, budget, timeout)
        fit = get_peers(problem)[self.peer]
        with threadpool_limits(self.thread_count):
            return measure_best_time(lambda: fit(problem, self.tol, self.thread_count), budget)


def compute_gap(objectives, optimum):
    return float(np.max(objectives / optimum - 1))


def warm_up(config, problem):
    """Compile, load libraries and start threads, on a small submatrix."""
    X, y = make_warm_up_data(problem.X, problem.y)
    replace(config, tol=1e-2).measure_time(replace(problem, X=X, y=y, Cs=problem.Cs[-2:]), 0)


def run_trial(config, problem, timeout):
    """Return the seconds and objectives of a fit, run in a child process with a timeout."""

    def run_fit():
        warm_up(config, problem)
        sender.send("started")
        sender.send(config.measure_time(problem, 0.1))

    if config.peer in LEGACY_FITS:
        seconds, coefs = config.measure_time(problem, 0.1, timeout + 0.15)
        return seconds, None if coefs is None else problem.compute_objectives(coefs)
    if config.peer == "skglm":  # it compiles in every process, so do that once, here
        warm_up(config, problem)
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=run_fit)
    child.start()
    sender.close()
    try:
        if not receiver.poll(WARM_UP_TIMEOUT_SECONDS):
            raise TimeoutError(f"{config} hangs, so it cannot be timed fairly")
        if receiver.recv() and receiver.poll(timeout + 0.15):
            seconds, coefs = receiver.recv()
            return seconds, problem.compute_objectives(coefs)
    except (EOFError, ValueError) as error:
        print(f"  {config} failed: {error!r}", file=sys.stderr)
    finally:
        child.kill()
        child.join()
    return math.inf, None


def find_loosest_tolerance(problem, optimum, peer, thread_count, timeout):
    """Return the seconds and configuration of the loosest accurate fit, or (inf, None).

    Bisects over the tolerances 1, 0.3, 0.1, ...: a tighter one is never faster or less accurate.
    `optimum` holds the least objectives seen, and is updated in place.
    """
    digits = range(*TOLERANCE_DIGITS.get(peer, (0, 10)))
    tolerances = [float(f"{factor}e{-digit}") for digit in digits for factor in (3, 1)]
    loosest = math.inf, None
    while tolerances:
        middle = len(tolerances) // 2
        config = PeerConfig(peer, tolerances[middle], thread_count)
        seconds, objectives = run_trial(config, problem, timeout)
        if objectives is None:
            print(f"  {config}: stopped", file=sys.stderr)
            tolerances = tolerances[:middle]
            continue
        gap = compute_gap(objectives, np.fmin(optimum, objectives, out=optimum))
        print(f"  {config}: {seconds:.4f} s, gap {gap:.1e}", file=sys.stderr)
        if gap <= MAX_GAP:
            loosest, tolerances = (seconds, config), tolerances[:middle]
        else:
            tolerances = tolerances[middle + 1 :]
    return loosest


def find_fastest_peer(problem, benchmark, search_all):
    """Return the fastest configuration.

    Without `search_all`, tunes only `benchmark.fastest_peer`, which does not depend on timing.
    """
    optimum = problem.compute_objectives(fit_oddsmith(problem))
    candidates = [(benchmark.fastest_peer, CORE_COUNT)]
    if search_all:
        candidates += product(get_peers(problem), THREAD_COUNTS)
    best_seconds, best = math.inf, None
    for peer, thread_count in dict.fromkeys(candidates):
        timeout = min(benchmark.timeout, TIMEOUT_FACTOR * best_seconds)
        seconds, config = find_loosest_tolerance(problem, optimum, peer, thread_count, timeout)
        if seconds < best_seconds:
            best_seconds, best = seconds, config
    if best is None:
        raise RuntimeError(f"No peer reached a gap of {MAX_GAP} within {benchmark.timeout} s.")
    return best
