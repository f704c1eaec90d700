"""From labelled rows to a model: build the terms, select penalties and pairs, then solve."""

from dataclasses import replace
from functools import partial

import numpy as np

from oddsmith.blocks import Block, MemorySource, single_blas_thread
from oddsmith.dataset.partitioned import BatchLoader, LabeledBatch, PartitionedDataset
from oddsmith.design import Design, TableBasis
from oddsmith.design.main_effects import build_main_effects
from oddsmith.design.model_builder import build_model
from oddsmith.errors import InputError, OddsmithError, Parameter
from oddsmith.model import AdditiveModel, ColumnSchema, KnotAxis, ModelOptions
from oddsmith.schema import ColumnKind
from oddsmith.solver import (
    SolverOptions,
    SolverResult,
    SolverStatus,
    compute_hessian,
    compute_logits,
    compute_probabilities,
    solve,
)
from oddsmith.training.binning import bin_model
from oddsmith.training.marginal_likelihood import compute_covariance, get_output_count
from oddsmith.training.penalized_design import (
    PenalizedDesign,
    expand_mask,
    find_laplace_groups,
    restrict_block,
)
from oddsmith.training.penalty_selection import MAX_LAPLACE_COEFFICIENTS, select_penalties
from oddsmith.training.priors import compute_default_penalties, get_widths
from oddsmith.training.term_selection import select_terms
from oddsmith.training.trend_forecast import append_forecast
from oddsmith.training.tuning_sample import TuningSample, count_classes, thin_block

_MAX_BASIS_SIZE = 6
_NUMERIC_COEFFICIENT_FRACTION = 0.7  # of those that the marginal likelihood can tune
_MAX_TUNED_CLASS_COUNT = 200
_MAX_COVARIANCE_COEFFICIENTS = 2_000
_COVARIANCE_ROW_COUNT = 20_000
# So that probabilities agree to 1e-6 however the rows are partitioned.
_EXACT_OPTIONS = SolverOptions(tol=1e-15)
_APPROXIMATE_OPTIONS = SolverOptions(tol=1e-6)


def train_model(
    rows: PartitionedDataset,
    kinds: dict[str, ColumnKind],
    class_count: int,
    options: ModelOptions,
    seed: int = 0,
    approximate: bool = False,
) -> AdditiveModel:
    """Train on `rows`. Only the final solve reads more than their sample and level counts.

    An `approximate` model is for a fold: its tolerance is looser, and it has no standard errors.
    """
    counts = _sum_class_weights(class_count, rows.sample)
    if not counts.all() and len(rows.sample) < rows.row_count:
        counts = np.sum(list(rows.map(partial(_sum_class_weights, class_count))), axis=0)
    present, frame = np.flatnonzero(counts), rows.sample.frame
    numeric = [frame[name].values for name, kind in kinds.items() if kind in ("number", "date")]
    basis_size = _choose_basis_size(counts, numeric)
    schemas, terms = build_main_effects(
        frame, kinds, rows.level_counts, get_output_count(class_count), basis_size, options
    )
    design, covariance, covered = Design(terms), None, None
    if len(present) > 1 and design.groups:
        sample = _select_frequent_classes(rows.sample)
        sampled_class_count = count_classes(sample.y)
        with single_blas_thread():
            state = _select_model(sample, rows.row_count, schemas, design, options, seed)
            if sampled_class_count < len(present):
                state = replace(state, coef=None)
            state = _solve_model(rows, state, present, options, approximate)
            design, coef = state.design, np.asarray(state.coef)
            if not (approximate or options.binned) and sampled_class_count == class_count:
                covariance, covered = _estimate_covariance(rows, state, options, seed)
    else:
        coef = np.zeros((design.width + 1, get_output_count(len(present))))
        coef[-1] = np.log(counts[present] / counts[present[0]])[-coef.shape[1] :]
    model = build_model(design, schemas, frame, _expand_classes(coef, counts), covariance, covered)
    for index, term in enumerate(model.terms):
        is_trend = isinstance(term.axes[0], KnotAxis) and kinds[term.columns[0]] == "date"
        if is_trend and len(term.axes) == 1 and not options.get_direction(term.columns[0]):
            model.terms[index] = append_forecast(term)
    return bin_model(model, rows) if options.binned else model


def _sum_class_weights(class_count: int, batch: LabeledBatch) -> np.ndarray:
    return np.bincount(batch.y, batch.weight, class_count)


def _choose_basis_size(counts: np.ndarray, columns: list[np.ndarray]) -> int:
    """Return the functions in each spline: more with more events, fewer with more columns."""
    supported = 2 + int(np.log2(1 + (counts.sum() - counts.max()) / 100))
    budget = _NUMERIC_COEFFICIENT_FRACTION * MAX_LAPLACE_COEFFICIENTS
    curved_count = sum(  # a column of two values has only its line
        ((np.fmin.reduce(values) < values) & (values < np.fmax.reduce(values))).any()
        for values in columns
    )
    affordable = (budget / get_output_count(len(counts)) - len(columns)) // max(curved_count, 1)
    return int(max(0, min(supported, affordable, _MAX_BASIS_SIZE)))


def _select_frequent_classes(sample: LabeledBatch) -> LabeledBatch:
    """Return the rows to tune on. Classes share their prior, so some can stand for all."""
    by_count = np.argsort(-np.bincount(sample.y), kind="stable")
    return sample.take(np.isin(sample.y, by_count[:_MAX_TUNED_CLASS_COUNT]))


def _select_model(
    sample: LabeledBatch,
    row_count: int,
    schemas: list[ColumnSchema],
    design: Design,
    options: ModelOptions,
    seed: int,
) -> PenalizedDesign:
    """Select penalties and terms on `sample`, which needs two classes to support either."""
    has_two_classes = count_classes(sample.y) > 1
    if options.C is not None:
        state = PenalizedDesign(design, np.full(len(design.groups), 1 / options.C))
    elif has_two_classes:
        state = select_penalties(sample, row_count, design, options.l1_ratio, seed)
    else:
        state = PenalizedDesign(design, compute_default_penalties(design.groups))
    if has_two_classes:
        state = select_terms(sample, row_count, schemas, state, options, seed)
    return state


def _solve_model(
    rows: PartitionedDataset,
    state: PenalizedDesign,
    present: np.ndarray,
    options: ModelOptions,
    approximate: bool,
) -> PenalizedDesign:
    """Solve on every row, for the classes in `present`."""
    if present[-1] >= len(present):
        rows = replace(rows, loaders=[partial(_load_recoded, present, f) for f in rows.loaders])
    result = solve(
        rows.to_block_source(state.design.encode),
        len(present),
        state.get_solver_penalty(options.l1_ratio),
        state.coef,
        _APPROXIMATE_OPTIONS if approximate else _EXACT_OPTIONS,
    )
    _validate_status(result, state.design)
    return replace(state, coef=result.coef)


def _validate_status(result: SolverResult, design: Design) -> None:
    if result.column is not None:
        basis = design.get_term(result.column).basis
        assert isinstance(basis, TableBasis)
        raise InputError(
            t"Column {basis.axes[0].column!r} holds a value too large for a straight line. Correct "
            t"it, mark it with {Parameter('missing')}, or fit without {Parameter('linear')}."
        )
    # The tolerance is near rounding error, so a stalled line search is at the optimum.
    if result.status not in (SolverStatus.CONVERGED, SolverStatus.STALLED):
        raise OddsmithError(
            t"The solver did not converge: its status is {result.status.value!r} after "
            t"{result.iteration_count:,} iterations. Try a stronger penalty, such as "
            t"{Parameter('C', 1)}."
        )


def _load_recoded(present: np.ndarray, load: BatchLoader) -> LabeledBatch:
    batch = load()
    return replace(batch, y=present.searchsorted(batch.y))


def _estimate_covariance(
    rows: PartitionedDataset, state: PenalizedDesign, options: ModelOptions, seed: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the posterior covariance, and the mask of the coefficient rows that it covers."""
    groups, coef = state.design.groups, np.asarray(state.coef)
    is_covered = find_laplace_groups(groups, coef.shape[1], _MAX_COVARIANCE_COEFFICIENTS)
    if options.l1_ratio or not is_covered.any():
        return None, None
    sample = TuningSample.from_batch(rows.sample, _COVARIANCE_ROW_COUNT, seed)
    block, covered = sample.encode(state.design), expand_mask(groups, is_covered)
    inclusion = sample.sampling_fractions[block.y] * len(rows.sample) / rows.row_count
    block = Block(block.matrix, block.y, sample.weight / inclusion)
    block = thin_block(block, compute_probabilities(compute_logits(block.matrix, coef)))
    hessian = compute_hessian(MemorySource([restrict_block(block, covered, coef)]), coef[covered])
    l2 = np.repeat(state.penalties * sample.information_scale, get_widths(groups))
    return compute_covariance(hessian, l2[covered[:-1]])[0], covered


def _expand_classes(coef: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Give each class with no rows an output, as likely as half a row would make it."""
    present = np.flatnonzero(counts)
    if len(present) == len(counts):
        return coef
    if len(present) == 2:
        coef = coef * [-0.5, 0.5]
    expanded = np.zeros((len(coef), len(counts)))
    expanded[-1] = np.logaddexp.reduce(coef[-1]) + np.log(0.5 / counts.sum())
    expanded[:, present] = coef
    return expanded if len(counts) > 2 else np.diff(expanded, axis=1)
