"""The benchmark problems. `scale` multiplies the rows of the generated ones."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import sparse, special
from sklearn.datasets import load_digits, load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.model_selection import StratifiedKFold

DATA = Path(os.environ.get("ODDSMITH_DATA", Path(__file__).parents[3] / "shared" / "data"))


@dataclass(frozen=True)
class Problem:
    """One fit; with several `Cs` a path; with `fold_count` a cross-validated path."""

    X: np.ndarray | sparse.csr_matrix
    y: np.ndarray
    Cs: tuple[float, ...] = (1.0,)
    l1_ratio: float = 0.0
    fold_count: int = 0

    def compute_objectives(self, coefs):
        """Return each fit's objective, in plain NumPy. `coefs` is (fits, outputs, columns + 1)."""
        parts = [slice(None)]
        if self.fold_count:
            parts = [train for train, _ in StratifiedKFold(self.fold_count).split(self.X, self.y)]
        paths = np.reshape(coefs, (len(parts), len(self.Cs), -1, self.X.shape[1] + 1))
        values = []
        for rows, path in zip(parts, paths, strict=True):
            X, y = self.X[rows], self.y[rows]
            values += [
                self._compute_objective(X, y, *fit) for fit in zip(path, self.Cs, strict=True)
            ]
        return np.array(values)

    def _compute_objective(self, X, y, coef, C):
        w = coef[:, :-1].astype(float)
        z = X @ w.T + coef[:, -1]
        if len(coef) == 1:
            loss = np.logaddexp(0, z[:, 0] * (1 - 2 * y)).sum()
        else:
            loss = (special.logsumexp(z, axis=1) - z[np.arange(len(y)), y]).sum()
        return loss + (self.l1_ratio * abs(w).sum() + (1 - self.l1_ratio) * (w**2).sum() / 2) / C


def _draw_labels(rng, signal, strength=2.0, shift=-0.5):
    z = strength * (signal - signal.mean()) / signal.std() + shift
    return (rng.random(len(z)) < special.expit(z)).astype(np.int64)


def _draw_columns(rng, row_count, column_count, correlation):
    """Normal columns, correlated by `correlation` to the power of their distance."""
    X = rng.standard_normal((column_count, int(row_count)))
    for j in range(1, column_count if correlation else 0):
        X[j] = correlation * X[j - 1] + np.sqrt(1 - correlation**2) * X[j]
    return X.T


def make_dense(row_count, column_count, correlation=0.0, order="C", informative_count=None):
    rng = np.random.default_rng(1)
    X = np.asarray(_draw_columns(rng, row_count, column_count, correlation), order=order)
    w = rng.standard_normal(column_count)
    w[rng.permutation(column_count)[informative_count or column_count :]] = 0
    return Problem(X, _draw_labels(rng, X @ w))


def make_unscaled(row_count, column_count):
    """Amounts with heavy tails, rare flags and unscaled numbers; 2% positive, sorted by label."""
    rng = np.random.default_rng(2)
    X = _draw_columns(rng, row_count, column_count, 0.5)
    X[:, 0::3] = np.exp(1.2 * X[:, 0::3])
    X[:, 1::3] = X[:, 1::3] > rng.uniform(2, 3.5, X[0, 1::3].size)
    y = _draw_labels(
        rng, X @ (rng.standard_normal(column_count) / np.maximum(X.std(axis=0), 0.3)), 1.5, -5
    )
    X[:, 0::3] *= 10 ** rng.uniform(0, 4, X[0, 0::3].size)
    X[:, 2::3] = (X[:, 2::3] + 4) * 10 ** rng.uniform(-2, 3, X[0, 2::3].size)
    order = np.argsort(y, kind="stable")
    return Problem(np.ascontiguousarray(X[order]), y[order])


def _draw_zipf(rng, values, size):
    cumulative = np.cumsum(1 / np.arange(1, values + 1))
    return np.searchsorted(cumulative, rng.random(size) * cumulative[-1])


def make_one_hot(row_count, levels=(2, 3, 5, 8, 12, 20, 30, 50, 70, 100, 120, 180)):
    rng, row_count = np.random.default_rng(3), int(row_count)
    codes = np.column_stack([_draw_zipf(rng, size, row_count) for size in levels])
    codes += np.cumsum(levels) - levels
    starts = np.arange(row_count + 1) * len(levels)
    X = sparse.csr_matrix((np.ones(codes.size), codes.ravel(), starts), (row_count, sum(levels)))
    return Problem(X, _draw_labels(rng, X @ rng.standard_normal(X.shape[1])))


def make_text(row_count, word_count):
    """Tf-idf of documents of about 60 words, drawn by Zipf's law."""
    rng, row_count = np.random.default_rng(4), int(row_count)
    starts = np.r_[0, np.cumsum(5 + rng.geometric(1 / 55, row_count))]
    used = rng.permutation(word_count)[_draw_zipf(rng, word_count, starts[-1])]
    counts = sparse.csr_matrix((np.ones(len(used)), used, starts), (row_count, word_count))
    counts.sum_duplicates()
    X = TfidfTransformer().fit_transform(counts)
    w = rng.standard_normal(word_count) * (rng.random(word_count) < 0.1)
    return Problem(X, _draw_labels(rng, X @ w, strength=3))


def make_multiclass(row_count, column_count, class_count, correlation, strength):
    rng = np.random.default_rng(5)
    X = np.ascontiguousarray(_draw_columns(rng, row_count, column_count, correlation))
    z = X @ rng.normal(0, strength / np.sqrt(column_count), (column_count, class_count))
    z += rng.gumbel(size=z.shape)
    return Problem(X, np.unique(z.argmax(axis=1), return_inverse=True)[1])


def make_embeddings(row_count, column_count, class_count):
    """float32 class means plus noise, both with a power-law spectrum in a random basis."""
    rng = np.random.default_rng(6)
    y = rng.integers(class_count, size=int(row_count))
    means = 0.3 * rng.standard_normal((class_count, column_count))
    latent = means[y] + rng.standard_normal((len(y), column_count))
    basis = np.linalg.qr(rng.standard_normal((column_count, column_count)))[0]
    X = (latent / np.sqrt(np.arange(1, column_count + 1))) @ basis + 0.1
    return Problem(X.astype(np.float32), np.unique(y, return_inverse=True)[1])


def with_lasso(problem, *fractions):
    """Return `problem` with L1 penalties as `fractions` of the least that zeroes all weights."""
    max_penalty = abs(problem.X.T @ (problem.y - problem.y.mean())).max()
    return replace(
        problem, Cs=tuple(1 / (ratio * max_penalty) for ratio in fractions), l1_ratio=1.0
    )


def load_a9a():
    X, y = load_svmlight_file(DATA / "a9a")
    X = sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    return Problem(X, (y > 0).astype(np.int64))


def load_sms():
    lines = (DATA / "SMSSpamCollection").read_text(encoding="utf-8").rstrip("\n").split("\n")
    labels, messages = zip(*(line.split("\t", 1) for line in lines), strict=True)
    X = TfidfVectorizer(ngram_range=(1, 2)).fit_transform(messages)
    return Problem(X, (np.array(labels) == "spam").astype(np.int64), Cs=(10.0,))


def load_digits_problem():
    X, y = load_digits(return_X_y=True)
    return Problem(np.ascontiguousarray(X), y)


@dataclass(frozen=True)
class Benchmark:
    title: str
    fastest_peer: str  # The only peer that is tuned, unless all are searched.
    make_problem: Callable[[float], Problem]
    timeout: float = 30.0  # Seconds for one fit of a peer.


NEWTON, CG = "scikit-learn newton-cholesky", "scikit-learn newton-cg"
BENCHMARKS = {
    "small": Benchmark("500 x 30", "adelie", lambda scale: make_dense(500 * scale, 30, 0.5)),
    "independent": Benchmark(
        "1M x 50, independent", "intelex lbfgs", lambda scale: make_dense(1e6 * scale, 50)
    ),
    "correlated": Benchmark(
        "1M x 50, correlated",
        "scikit-learn newton-cd-gram",
        lambda scale: make_dense(1e6 * scale, 50, 0.9),
    ),
    "column-major": Benchmark(
        "1M x 50, correlated, column-major",
        "glum",
        lambda scale: make_dense(1e6 * scale, 50, 0.9, "F"),
    ),
    "raw": Benchmark(
        "500k x 50, raw units, sorted", NEWTON, lambda scale: make_unscaled(5e5 * scale, 50)
    ),
    "broad": Benchmark(
        "100k x 500, correlated", "intelex lbfgs", lambda scale: make_dense(1e5 * scale, 500, 0.9)
    ),
    "one-hot": Benchmark("one-hot, 500k x 600", CG, lambda scale: make_one_hot(5e5 * scale)),
    "a9a": Benchmark("a9a", "glum", lambda scale: load_a9a()),
    "text": Benchmark("text, 150k x 60k", "adelie", lambda scale: make_text(1.5e5 * scale, 60_000)),
    "sms": Benchmark("SMS tf-idf, 5.6k x 50k", CG, lambda scale: load_sms()),
    "10-classes": Benchmark(
        "10 classes, 100k x 60",
        "intelex lbfgs",
        lambda scale: make_multiclass(1e5 * scale, 60, 10, 0.7, 2),
    ),
    "digits": Benchmark("digits", NEWTON, lambda scale: load_digits_problem()),
    "1000-classes": Benchmark(
        "1,000 classes, 50k x 128",
        "intelex lbfgs",
        lambda scale: make_multiclass(5e4 * scale, 128, 1000, 0.3, 2),
        timeout=3600,
    ),
    "embeddings": Benchmark(
        "float32 embeddings, 200 classes, 30k x 256",
        CG,
        lambda scale: make_embeddings(3e4 * scale, 256, 200),
        timeout=3600,
    ),
    "l1-tall": Benchmark(
        "L1, 200k x 100",
        "adelie",
        lambda scale: with_lasso(make_dense(2e5 * scale, 100, 0.7, informative_count=20), 0.01),
    ),
    "l1-wide": Benchmark(
        "L1, 1k x 20k",
        "adelie",
        lambda scale: with_lasso(make_dense(1e3 * scale, 20_000, 0.5, informative_count=30), 0.1),
    ),
    "l1-text": Benchmark(
        "L1, text, 150k x 60k",
        "adelie",
        lambda scale: replace(make_text(1.5e5 * scale, 60_000), l1_ratio=1.0),
    ),
    "l1-path": Benchmark(
        "L1 path, 100 steps, 10k x 500",
        "adelie",
        lambda scale: with_lasso(
            make_dense(1e4 * scale, 500, 0.5, informative_count=30), *np.geomspace(1, 0.01, 100)
        ),
    ),
    "cv": Benchmark(
        "CV, 10 values x 5 folds, 100k x 50",
        NEWTON,
        lambda scale: replace(
            make_dense(1e5 * scale, 50, 0.9), Cs=tuple(np.logspace(-4, 4, 10)), fold_count=5
        ),
    ),
}
