"""Exact detection of separation, by linear programming with constraint generation.

A *margin* is a row's logit for its true class minus its logit for one other class. The classes are
separated if some direction makes no margin negative and at least one positive. The objective sums
over all rows, but only margins that an earlier solution violated become constraints, so the
linear program stays small for any row count.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from oddsmith import progress
from oddsmith.blocks import Block, BlockSource
from oddsmith.inference.block_statistics import (
    compute_class_logits,
    compute_row_norms,
    multiply_transposed,
    reshape_params,
)
from oddsmith.inference.likelihood import ConvergenceError

# Directions have entries in [-1, 1], and margins are divided by their row's infinity norm.
FEASIBILITY_TOLERANCE = 1e-9
MIN_POSITIVE_MARGIN = 1e-8
ELIMINATION_BUDGET = 2e8  # operations (a few seconds); beyond it the term set may not be minimal
EXPECTED_SOLVE_COUNT = 10  # linear programs per call of `maximize_separation`


@dataclass(frozen=True)
class Separation:
    terms: list[int]  # together these separate every separable row
    row_count: int  # rows for which at least one class has probability zero in the limit
    is_complete: bool


def find_separation(
    source: BlockSource, class_count: int, term_columns: Sequence[Sequence[int]], params: np.ndarray
) -> Separation | None:
    """`term_columns` lists each term's matrix columns, and `params` is the diverging iterate."""
    with progress.track_task("Checking for separation"):
        program = _LinearProgram(source, class_count, term_columns)
        program.add_constraints(params, max_margin=np.inf)
        best = program.evaluate_direction(params / max(1.0, np.abs(params).max()))
        margin_count = source.row_count * (class_count - 1)
        if best.margin_count < margin_count:
            best = program.maximize_separation(range(len(term_columns)))
        if not best.margin_count:
            return None
        terms = _eliminate_terms(program, best, params)
    return Separation(sorted(terms), best.row_count, best.margin_count == margin_count)


def _eliminate_terms(program: _LinearProgram, best: _Direction, params: np.ndarray) -> list[int]:
    """Remove terms by bisection, smallest first, while the rest separate as much as `best`."""

    def compute_norm(vector: np.ndarray, term: int) -> float:
        coef = reshape_params(vector, program.source.column_count)
        return np.abs(coef[program.term_columns[term]]).max()

    all_terms = range(len(program.term_columns))
    terms = [term for term in all_terms if compute_norm(best.vector, term) > FEASIBILITY_TOLERANCE]
    terms.sort(key=partial(compute_norm, params))
    budget = program.operation_count + ELIMINATION_BUDGET

    def is_sufficient(subset: list[int]) -> bool:
        cost = EXPECTED_SOLVE_COUNT * program.estimate_cost(subset)
        return (
            program.operation_count + cost < budget
            and program.maximize_separation(subset).margin_count >= best.margin_count
        )

    if len(terms) == 1 or is_sufficient(terms[-1:]):  # typical of target leakage
        return terms[-1:]
    stack = [terms]
    while stack:
        candidates = stack.pop()
        remaining = [term for term in terms if term not in candidates]
        if remaining and is_sufficient(remaining):
            terms = remaining
        elif middle := len(candidates) // 2:
            stack += [candidates[middle:], candidates[:middle]]
    return terms


@dataclass(frozen=True)
class _Direction:
    vector: np.ndarray
    margin_count: int  # of positive margins
    row_count: int  # of rows with a positive margin
    objective: np.ndarray  # coefficients of the sum of the margins that are not positive


@dataclass(frozen=True)
class _Constraints:
    """The `max_count` smallest distinct margins, with one row of `matrix` for each."""

    max_count: int
    margins: np.ndarray
    keys: np.ndarray
    matrix: sp.csr_array

    def __add__(self, other: _Constraints) -> _Constraints:
        margins, keys = np.append(self.margins, other.margins), np.append(self.keys, other.keys)
        kept = _select_smallest_distinct(margins, keys, self.max_count)
        matrix = sp.vstack([self.matrix, other.matrix], format="csr")
        return _Constraints(self.max_count, margins[kept], keys[kept], matrix[kept])


class _LinearProgram:
    def __init__(
        self, source: BlockSource, class_count: int, term_columns: Sequence[Sequence[int]]
    ) -> None:
        self.source, self.class_count, self.term_columns = source, class_count, term_columns
        self.operation_count = 0
        param_count = (source.column_count + 1) * (class_count - 1)
        self.constraints, self.keys = sp.csr_array((0, param_count)), np.empty(0)
        self.zero_direction = self.evaluate_direction(np.zeros(param_count))

    def evaluate_direction(self, vector: np.ndarray) -> _Direction:
        return _Direction(vector, *self.source.map_reduce(partial(_summarize_margins, vector)))

    def estimate_cost(self, terms: Sequence[int]) -> int:
        """Return the approximate operation count of one linear program over `terms`."""
        is_free = self._get_free_mask(terms)
        return int(is_free.sum()) * int(is_free[self.constraints.indices].sum())

    def maximize_separation(self, terms: Sequence[int]) -> _Direction:
        """Return the direction over `terms` with the most positive margins."""
        best = self.zero_direction
        while best.objective.any():
            step = self._maximize_objective(best.objective, terms)
            candidate = self.evaluate_direction(best.vector + step) if step.any() else best
            if candidate.margin_count <= best.margin_count:
                break
            best = candidate
        return best

    def add_constraints(self, vector: np.ndarray, max_margin: float) -> bool:
        """Constrain the smallest margins along `vector`. Returns whether any was new."""
        found = self.source.map_reduce(partial(_generate_constraints, vector, max_margin))
        new = np.flatnonzero(~np.isin(found.keys, self.keys))
        self.keys = np.append(self.keys, found.keys[new])
        self.constraints = sp.vstack([self.constraints, found.matrix[new]], format="csr")
        return len(new) > 0

    def _get_free_mask(self, terms: Sequence[int]) -> np.ndarray:
        intercept = self.source.column_count
        columns = [intercept, *(column for term in terms for column in self.term_columns[term])]
        return np.tile(np.isin(np.arange(intercept + 1), columns), self.class_count - 1)

    def _maximize_objective(self, objective: np.ndarray, terms: Sequence[int]) -> np.ndarray:
        from scipy.optimize import linprog  # slow to import, and most fits do not need it

        is_free = self._get_free_mask(terms)
        vector = np.zeros(len(is_free))
        while True:
            self.operation_count += self.estimate_cost(terms)
            result = linprog(
                -objective[is_free],
                -self.constraints[:, np.flatnonzero(is_free)],
                np.zeros(len(self.keys)),
                bounds=(-1, 1),
                options={"primal_feasibility_tolerance": 1e-10, "presolve": False},
            )
            if not result.success:
                raise ConvergenceError
            # The constraints form a cone, so a non-zero optimum lies on the bounds.
            if result.fun > -MIN_POSITIVE_MARGIN or np.abs(result.x).max() < 0.5:
                return np.zeros(len(is_free))
            vector[is_free] = result.x
            if not self.add_constraints(vector, max_margin=-FEASIBILITY_TOLERANCE):
                return vector


def _compute_margins(vector: np.ndarray, block: Block) -> np.ndarray:
    """Return shape (row_count, class_count), with NaN at each row's true class."""
    logits = compute_class_logits(vector, block.matrix)
    true_class = np.arange(len(block)), block.y
    margins = logits[true_class][:, None] - logits
    margins[true_class] = np.nan
    return margins


def _summarize_margins(vector: np.ndarray, block: Block) -> tuple[int, int, np.ndarray]:
    norms = compute_row_norms(block.matrix)[:, None]
    margins = _compute_margins(vector, block) / norms
    is_positive = margins > MIN_POSITIVE_MARGIN
    weights = (margins <= MIN_POSITIVE_MARGIN) / -norms
    weights[np.arange(len(block)), block.y] = -weights.sum(axis=1)
    objective = multiply_transposed(block.matrix, weights[:, 1:]).T.ravel()
    return int(is_positive.sum()), int(is_positive.any(axis=1).sum()), objective


def _generate_constraints(vector: np.ndarray, max_margin: float, block: Block) -> _Constraints:
    norms = compute_row_norms(block.matrix)
    margins = _compute_margins(vector, block) / norms[:, None]
    rows, others = np.nonzero(margins < max_margin)
    # The margin along a fixed random direction is a hash that identifies duplicate constraints.
    keys = _compute_margins(np.random.default_rng(0).normal(size=len(vector)), block)[rows, others]
    max_count = 100 + 2 * len(vector)
    kept = _select_smallest_distinct(margins[rows, others], keys, max_count)
    rows, others = rows[kept], others[kept]

    X = np.hstack([block.matrix.take(rows).toarray(), np.ones((len(rows), 1))])
    X = sp.csr_array(X / norms[rows, None])
    classes = range(1, margins.shape[1])
    signs = [(block.y[rows] == code).astype(float) - (others == code) for code in classes]
    matrix = sp.hstack([sp.diags_array(sign) @ X for sign in signs], format="csr")
    return _Constraints(max_count, margins[rows, others], keys[kept], matrix)


def _select_smallest_distinct(values: np.ndarray, keys: np.ndarray, max_count: int) -> np.ndarray:
    distinct = np.unique(keys, return_index=True)[1]
    return distinct[np.argsort(values[distinct], kind="stable")[:max_count]]
