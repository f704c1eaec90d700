"""The log loss over a source, and the cost model that selects its Hessian approximation."""

from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.blocks import BlockSource, MemorySource
from oddsmith.solver.cholesky import TINY
from oddsmith.solver.collinearity import (
    MIN_GRAM_PIVOT,
    evaluate_block_in_basis,
    find_orthogonal_basis,
    is_nearly_singular,
)
from oddsmith.solver.data_summary import DataSummary, get_log2_run_length
from oddsmith.solver.derivatives import PassRequest, PassResult, evaluate_block, get_class_pairs
from oddsmith.solver.hessian_approximation import (
    DiagonalHessian,
    FullHessian,
    HessianApproximation,
    OrthogonalizedHessian,
    PerClassHessian,
    PooledHessian,
)
from oddsmith.solver.single_precision import evaluate_block_in_float32

MAX_FULL_HESSIAN_SIZE = 4096
_MAX_PER_CLASS_ENTRIES = 2**23
_MAX_INITIAL_COST = 40  # In iterations.
_UPGRADE_FACTOR = 2  # Upgrade once the passes spent exceed this multiple of the upgrade's cost.
_PASS_OVERHEAD_NS = 100_000
_MIN_FLOAT32_OUTPUT_COUNT, _MIN_FLOAT32_PASS_NS = 24, 5_000_000
_MIN_SAMPLED_ROWS_PER_COLUMN = 50
_MIN_POOLED_ROWS_PER_COLUMN = 2
_SAMPLING_BUDGET = 0.5  # In passes.
_MIN_SAMPLING_SPEEDUP = 1.5
_MIN_CLASS_CURVATURE, _MIN_CLASS_FRACTION = 1e-270, 1e-30


class LossEvaluation(NamedTuple):
    """The unpenalized loss at `coef`, which is (outputs, columns + 1), for shifted columns."""

    coef: np.ndarray
    loss: float
    gradient: np.ndarray
    hessian: HessianApproximation | None
    """The latest approximation, which may have been computed at other coefficients."""


class Loss:
    def __init__(self, source: BlockSource, summary: DataSummary, is_smooth: bool) -> None:
        self.source, self.summary, self.is_smooth = source, summary, is_smooth
        self.class_count = len(summary.class_weights)
        self.shape = (1 if self.class_count == 2 else self.class_count, source.column_count + 1)
        self.pass_count = 0
        self.backtrack_count = 0.0
        """Passes that the line search has spent on backtracking under a full Hessian."""
        self.decrement_ratio = 1.0
        """The factor by which the last step under a full Hessian reduced the Newton decrement."""
        self.max_column_scale = np.zeros(self.shape[1])
        """The running maximum, since saturated rows vanish from the latest Hessian."""
        self.basis: np.ndarray | None = None
        """If set, Hessians are computed for these combinations of the columns."""
        self.is_collinearity_checked = source.row_count <= source.column_count
        self.hessian_costs = self._estimate_costs()
        self.hessian_type: type = DiagonalHessian
        # With few rows, many coefficients have dependent columns: only FullHessian resolves them.
        is_wide = source.row_count < _MIN_POOLED_ROWS_PER_COLUMN * source.column_count
        nonzero_count = summary.dense_count * (self.shape[0] if is_wide else 1)
        budget = _MAX_INITIAL_COST * self.estimate_iteration_cost(nonzero_count)
        affordable = (key for key, cost in self.hessian_costs.items() if cost <= budget)
        # PerClassHessian is only an upgrade: at the null model it equals the pooled one.
        self.hessian_type = next(
            (t for t in affordable if t is not PerClassHessian), DiagonalHessian
        )
        self.is_float32 = (
            self.hessian_type is not FullHessian
            and self.shape[0] >= _MIN_FLOAT32_OUTPUT_COUNT
            and self.pass_ns >= _MIN_FLOAT32_PASS_NS
            and summary.dense_count == source.column_count
        )
        """True until the solver needs more precision than float32 products give."""

    def _estimate_costs(self) -> dict[type, float]:
        """Return each approximation's cost in passes, most accurate first.

        The literals are fitted nanoseconds per operation. No clock is read, so fits are repeatable.
        """
        (output_count, size), row_count = self.shape, self.source.row_count
        dense, sparse = self.summary.dense_count, self.summary.sparse_entries_per_row
        row_ns = 0.3 * dense + output_count * (0.05 * dense + sparse + 2)
        outer_ns = 10 + 0.5 * dense + 0.012 * dense**2 + sparse * (0.2 * dense + 0.4 * sparse + 2)
        self.pass_ns = row_count * row_ns + 20 * output_count * size + _PASS_OVERHEAD_NS
        affordable_rows = _SAMPLING_BUDGET * self.pass_ns / outer_ns / output_count
        self.sample_size = max(_MIN_SAMPLED_ROWS_PER_COLUMN * size, affordable_rows)
        """Rows to sample for each class's part of the Hessian."""
        pair_count = self.class_count * (self.class_count - 1) / 2
        exact_ns = row_count * pair_count * outer_ns
        selection_ns = row_count * (pair_count + 2 * sparse)
        sampled_ns = selection_ns + output_count * self.sample_size * outer_ns
        self.is_sampling = exact_ns > _MIN_SAMPLING_SPEEDUP * sampled_ns + _PASS_OVERHEAD_NS
        self.passes_saved_by_sampling = (exact_ns - sampled_ns) / self.pass_ns
        self.gram_ns = sampled_ns if self.is_sampling else exact_ns
        times: dict[type, float] = {}
        if (count := output_count * size) <= MAX_FULL_HESSIAN_SIZE:
            times[FullHessian] = self.gram_ns + 0.015 * count**3 + 8 * count**2
        if output_count > 1 and count * size <= _MAX_PER_CLASS_ENTRIES and not self.is_smooth:
            class_ns = row_count * outer_ns + 8 * size**2
            times[PerClassHessian] = 2 * self.pass_ns + output_count * class_ns
        if output_count > 1 and size <= MAX_FULL_HESSIAN_SIZE / 2:
            times[PooledHessian] = 2 * self.pass_ns + row_count * outer_ns + 0.6 * size**3
        times[DiagonalHessian] = 2 * self.pass_ns
        return {key: time / self.pass_ns for key, time in times.items()}

    def estimate_iteration_cost(self, nonzero_count: int) -> float:
        """Return the cost in passes of one iteration, with its proximal subproblem if any."""
        if self.is_smooth:
            return 1.0
        if self.hessian_type is FullHessian:
            step_ns = 0.03 * nonzero_count**3 + 2 * (self.shape[0] * self.shape[1]) ** 2
        elif self.hessian_type is PerClassHessian:
            step_ns = 500_000 + (3000 + 30 * self.shape[1]) * nonzero_count
        else:
            step_ns = 500_000 + 3000 * nonzero_count
        return 1 + step_ns / self.pass_ns

    @property
    def sampling_error(self) -> float:
        """The squared relative error of a sampled Hessian."""
        return 2 * self.shape[1] / self.sample_size if self.is_sampling else 0.0

    @property
    def hessian_cost(self) -> float:
        return self.hessian_costs[self.hessian_type]

    def upgrade_hessian(self, cost_so_far: float) -> bool:
        """Switch to a more accurate approximation if its cost is amortized. Return True if so."""
        max_backtracks = _UPGRADE_FACTOR * max(self.passes_saved_by_sampling, 2)
        is_sampled = self.hessian_type is FullHessian and self.is_sampling
        if is_sampled and self.backtrack_count > max_backtracks:
            # A sample can miss a rare column in a rare class, and then every step overshoots.
            self.is_sampling = False
            self.hessian_costs[FullHessian] += self.passes_saved_by_sampling
            return True
        previous = self.hessian_type
        self.hessian_type = next(
            key
            for key, cost in self.hessian_costs.items()
            if key is previous or _UPGRADE_FACTOR * cost < cost_so_far
        )
        return self.hessian_type is not previous

    def evaluate(
        self, coef: np.ndarray, hessian: HessianApproximation | None, with_hessian: bool
    ) -> LossEvaluation:
        """Make one data pass. With `with_hessian`, replace `hessian`, which guides the sampling."""
        self.pass_count += 1
        if with_hessian and self.basis is not None:
            return self.evaluate(coef, self._compute_hessian_in_basis(coef, self.basis), False)
        request = self._build_request(hessian) if with_hessian else PassRequest()
        shift = self.summary.shift[: self.summary.dense_count]
        source = self._split_source(request)
        self.is_float32 &= not (request.grams or request.per_class)
        function = evaluate_block_in_float32 if self.is_float32 else evaluate_block
        sums = PassResult(*source.map_reduce(partial(function, coef, shift, request)))
        if self.is_float32 and not np.isfinite(sums.loss + sums.gradient.sum()):
            self.is_float32 = False
            return self.evaluate(coef, hessian, with_hessian)
        if not self.summary.has_intercept:
            sums.gradient[:, -1] = 0.0
        if with_hessian:
            hessian = self.hessian_type(coef, sums, self.summary)
            np.fmax(self.max_column_scale, hessian.column_scale, out=self.max_column_scale)
        return LossEvaluation(coef, sums.loss, sums.gradient, hessian)

    def _compute_hessian_in_basis(self, coef: np.ndarray, basis: np.ndarray) -> FullHessian:
        coef_in_basis = np.ascontiguousarray(coef @ np.linalg.inv(basis).T)
        sums = self.source.map_reduce(
            partial(evaluate_block_in_basis, coef_in_basis, basis, self.summary)
        )
        return OrthogonalizedHessian(coef, PassResult(*sums), self.summary, basis)

    def find_unregularized_columns(
        self, hessian: HessianApproximation, l2: np.ndarray
    ) -> np.ndarray:
        """Return the indices of the columns whose `l2` is too small to resolve a collinearity."""
        diagonal = hessian.second_moments[0, : len(l2) - (not self.summary.has_intercept)]
        return np.flatnonzero(l2[: len(diagonal)] + TINY < MIN_GRAM_PIVOT * diagonal)

    def resolve_collinearity(self, hessian: HessianApproximation, l2: np.ndarray) -> bool:
        """If `hessian` is too ill-conditioned, leave float32 or set `basis`, and return True."""
        if self.is_float32 and isinstance(hessian, PooledHessian):
            self.is_float32 = not hessian.needs_float64(l2)
            return not self.is_float32
        if self.is_collinearity_checked or not isinstance(hessian, FullHessian):
            return False
        columns = self.find_unregularized_columns(hessian, l2)
        if len(columns) < 2:
            return False
        self.is_collinearity_checked = True
        if is_nearly_singular(hessian.matrix[np.ix_(columns, columns)]):
            self.basis = find_orthogonal_basis(self.source, self.summary)
        self.is_sampling &= self.basis is None
        return self.basis is not None

    def _split_source(self, request: PassRequest) -> BlockSource:
        """Return the source with as many tasks as the arithmetic of this pass justifies."""
        if not isinstance(self.source, MemorySource):
            return self.source
        output_count, size = self.shape
        gram_count = len(get_class_pairs(self.class_count)) if request.grams else request.pooled
        gram_count += request.per_class * output_count
        result_size = size * (output_count * (1 + 3 * request.moments) + gram_count * size)
        extra_ns = self.gram_ns if request.grams else request.moments * self.pass_ns
        return self.source.split_for_pass(self.pass_ns + extra_ns, result_size)

    def _build_request(self, previous: HessianApproximation | None) -> PassRequest:
        if self.hessian_type is not FullHessian:
            pooled, per_class = (self.hessian_type is t for t in (PooledHessian, PerClassHessian))
            return PassRequest(moments=True, pooled=pooled, per_class=per_class)
        if previous is None or not self.is_sampling:
            return PassRequest(grams=True)
        class_curvature = np.resize(previous.class_curvature, self.class_count)
        pair_curvature = class_curvature[get_class_pairs(self.class_count)].min(axis=1)
        return PassRequest(
            grams=True,
            projections=previous.draw_projections(),
            sampling_rates=self.sample_size / (pair_curvature + _MIN_CLASS_CURVATURE),
            log2_run_length=get_log2_run_length(self.sample_size, self.shape[1]),
        )

    def fit_null_model(self) -> tuple[np.ndarray, float]:
        """Return the intercept-only coefficients, and their loss if there are no offsets."""
        weights = self.summary.class_weights
        prior = weights if self.summary.has_intercept else np.ones(self.class_count)
        logs = np.log(np.maximum(prior / prior.sum(), _MIN_CLASS_FRACTION))
        coef = np.zeros(self.shape)
        coef[:, -1] = logs[1] - logs[0] if self.class_count == 2 else logs - logs.mean()
        return coef, -float(weights @ logs)
