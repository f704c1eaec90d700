"""Peers that need older packages, timed in a separate interpreter.

adelie has no build for Python 3.13 or later, and intelex 2026.2 fails on scikit-learn 1.10.
"""

import math
import pickle
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.timing import measure_best_time

ROOT = Path(__file__).parents[2]
MAX_ITER = 100_000  # Only the tolerance and the timeout stop a peer.


def run_in_legacy_interpreter(function, *arguments):
    """Return `function(*arguments)` from .venv-older, or (inf, None) on a timeout."""
    command = [ROOT / ".venv-older" / "bin" / "python", "-m", __name__]
    request = pickle.dumps((function, arguments))
    process = subprocess.run(command, input=request, stdout=subprocess.PIPE, cwd=ROOT)
    if process.returncode == -signal.SIGALRM:
        return math.inf, None
    process.check_returncode()
    return pickle.loads(process.stdout)


def fit_adelie(X, y, Cs, l1_ratio, tol, thread_count):
    import adelie

    X = X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)
    state = adelie.grpnet(
        adelie.matrix.sparse(X, n_threads=thread_count) if sparse.issparse(X) else X,
        adelie.glm.binomial(y.astype(float)),
        alpha=l1_ratio,
        lmda_path=1 / (np.array(Cs) * len(y)),
        tol=tol,
        irls_tol=tol,
        early_exit=False,
        n_threads=thread_count,
        progress_bar=False,
    )
    return np.column_stack([state.betas.toarray(), state.intercepts])


def fit_intelex(solver, X, y, Cs, l1_ratio, tol, thread_count):
    from sklearnex.linear_model import LogisticRegression

    options = {"solver": solver, "tol": tol, "max_iter": MAX_ITER, "n_jobs": thread_count}
    models = (LogisticRegression(C=C, l1_ratio=l1_ratio, **options).fit(X, y) for C in Cs)
    return [np.column_stack([model.coef_, model.intercept_]) for model in models]


LEGACY_FITS = {
    "adelie": fit_adelie,
    "intelex lbfgs": partial(fit_intelex, "lbfgs"),
    "intelex newton-cg": partial(fit_intelex, "newton-cg"),
}


def make_warm_up_data(X, y):
    """Return a small corner of `X`, and labels that are binary only if `y` is."""
    return X[:200, :10].copy(), np.arange(len(y[:200])) % min(3, y.max() + 1)


def time_fit(peer, X, y, Cs, l1_ratio, tol, thread_count, budget, timeout):
    """Return the seconds and the coefficients. `timeout=0` disables the timeout."""
    LEGACY_FITS[peer](*make_warm_up_data(X, y), Cs[-2:], l1_ratio, 1e-2, thread_count)  # Warm-up.
    with threadpool_limits(thread_count):
        signal.setitimer(signal.ITIMER_REAL, timeout)
        result = measure_best_time(
            partial(LEGACY_FITS[peer], X, y, Cs, l1_ratio, tol, thread_count), budget
        )
        signal.setitimer(signal.ITIMER_REAL, 0)
    return result


def time_prediction(X, y, rows, budget):
    from sklearnex.linear_model import LogisticRegression

    return measure_best_time(partial(LogisticRegression().fit(X, y).predict_proba, rows), budget)


if __name__ == "__main__":
    function, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(function(*arguments), sys.stdout.buffer)
