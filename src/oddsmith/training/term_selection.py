"""Forward selection of pairs and of detail: screen the residuals, add terms, refit, repeat."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from oddsmith.dataset.partitioned import LabeledBatch
from oddsmith.design import (
    Design,
    IndicatorBasis,
    PenaltyGroup,
    PenaltyType,
    TableBasis,
    TermSpec,
    TokenBasis,
)
from oddsmith.design.adaptive_basis import Grid, build_grid
from oddsmith.design.basis import concatenate_bases
from oddsmith.model import ColumnSchema, DateSchema, KnotAxis, ModelOptions, NumericSchema
from oddsmith.training.marginal_likelihood import get_output_count
from oddsmith.training.penalized_design import PenalizedDesign
from oddsmith.training.sample_fit import SampleFit
from oddsmith.training.screening import (
    Candidate,
    Residuals,
    prescreen_pairs,
    purify_pair,
    score_detail,
    score_pair,
)
from oddsmith.training.tuning_sample import TuningSample, count_classes, count_events

ROUND_COUNT = 3
MAX_TERMS_PER_ROUND = 12  # pairs; and as many details
MAX_SCREENED_COLUMNS = 100
MAX_SCORED_PAIRS = 40  # in a round
MAX_CLASS_COUNT = 30  # beyond it, a pair has too few rows for each of its coefficients

_MAX_ROW_COUNT = 20_000
_MIN_EVENT_COUNT = 50
_PAIR_GRID_SIZE, _DETAIL_GRID_SIZE = 16, 48
_MIN_DETAIL_KNOTS = 4
_DETAIL_PRIOR_COST = 1.5
_PAIR_PRIOR_COST = 0.5  # in log evidence, beyond the cost of choosing among many
_PRESCREEN_FRACTION = 0.1  # of the needed log Bayes factor, for a pair to be scored in full
_MAX_FAILURE_COUNT = 8  # consecutive pairs below the needed evidence, after which scoring stops
_MAX_ADDED_COEFFICIENTS = 1_000
_MAX_ADDED_CELLS = 40_000_000  # of the final matrix, beyond the next two allowances
_ADDED_WIDTH_PER_COLUMN, _MIN_ADDED_WIDTH = 4, 48
_MIN_TERM_COUNT = 20  # that the added width is shared between


def select_terms(
    sample: LabeledBatch,
    row_count: int,
    schemas: Sequence[ColumnSchema],
    state: PenalizedDesign,
    options: ModelOptions,
    seed: int,
) -> PenalizedDesign:
    """Add the pairs in `options`, then the pairs and the detail that `sample` supports."""
    y, groups = sample.y, state.design.groups
    is_automatic = (
        options.screens_terms
        and count_events(y) >= _MIN_EVENT_COUNT
        and count_classes(y) <= MAX_CLASS_COUNT
        and len(groups) < len(y)  # otherwise the residuals reflect the penalty more than the data
    )
    if not (is_automatic or options.pair):
        return state
    tuning_sample = TuningSample.from_batch(sample, _MAX_ROW_COUNT, seed)
    selector = _TermSelector(SampleFit(tuning_sample, state, options, row_count), schemas)
    if options.pair:
        selector.add_terms(selector.score_required_pairs(), is_optional=False)
    for _ in range(ROUND_COUNT if is_automatic else 0):
        if not (candidates := selector.screen_candidates()):
            break
        selector.add_terms(candidates, is_optional=True)
    return selector.fit.state


class _TermSelector:
    def __init__(self, fit: SampleFit, schemas: Sequence[ColumnSchema]) -> None:
        self.fit, self.frame, self.options = fit, fit.sample.batch.frame, fit.options
        eligible = {
            s.name for s in schemas if s.kind != "text" and not fit.options.get_direction(s.name)
        }
        ranked = [name for name in _rank_columns(self.fit.state) if name in eligible]
        screened = set(ranked[:MAX_SCREENED_COLUMNS])
        self.schemas = {schema.name: schema for schema in schemas if schema.name in screened}
        width = max(
            _MAX_ADDED_CELLS // fit.row_count,
            _MIN_ADDED_WIDTH + _ADDED_WIDTH_PER_COLUMN * len(schemas),
        )
        width = min(width, _MAX_ADDED_COEFFICIENTS // get_output_count(fit.sample.class_count))
        self.max_width = fit.state.design.width + width
        self.max_term_width = width // _MIN_TERM_COUNT

    def score_required_pairs(self) -> list[Candidate]:
        residuals = self.fit.compute_residuals()
        grids = self._build_pair_grids(chain(*self.options.pair), residuals)
        return [
            purify_pair(score_pair(grids[first], grids[second], residuals), grids, residuals)
            for first, second in self.options.pair
            if first in grids and second in grids
        ]

    def screen_candidates(self) -> list[Candidate]:
        """Return the terms to add, best first, truncated to the remaining width."""
        residuals, accepted = self.fit.compute_residuals(), []
        remaining_width = self.max_width - self.fit.state.design.width
        candidates = self._screen_pairs(residuals) + self._screen_details(residuals)
        for candidate in _sort_by_evidence(candidates):
            if remaining_width > 0:
                basis, width = candidate.basis, min(self.max_term_width, remaining_width)
                table = np.ascontiguousarray(basis.table[..., :width])
                accepted.append(replace(candidate, basis=replace(basis, table=table)))
                remaining_width -= table.shape[-1]
        return accepted

    def add_terms(self, candidates: Sequence[Candidate], is_optional: bool) -> None:
        terms, optional = list(self.fit.state.design.terms), set[PenaltyGroup]()
        for candidate in candidates:
            basis = candidate.basis
            if len(candidate.columns) == 2:
                terms.append(TermSpec(basis, [PenaltyGroup(PenaltyType.PAIR, basis.width)]))
                optional.update(terms[-1].groups if is_optional else ())
                continue
            index = [_get_columns(term) for term in terms].index(candidate.columns)
            main, schema = terms[index], self.schemas[candidate.columns[0]]
            assert isinstance(main.basis, TableBasis)
            assert isinstance(schema, NumericSchema | DateSchema)
            groups = [*main.groups, PenaltyGroup(PenaltyType.DETAIL, basis.width)]
            terms[index] = TermSpec(concatenate_bases(main.basis, basis, schema.median), groups)
        # Under a fixed C too, a selected basis keeps the scale of its score test.
        penalty = 1 / (self.options.C or self.fit.sample.information_scale)
        self.fit.refit(self.fit.state.extend(Design(terms), penalty), optional)

    def _build_pair_grids(self, names: Iterable[str], residuals: Residuals) -> dict[str, Grid]:
        """Return the grids by column. A constant column has none, and interacts with nothing."""
        frame, curvature = self.frame, residuals.curvature
        grids = {name: build_grid(frame, name, curvature, _PAIR_GRID_SIZE) for name in names}
        return {name: grid for name, grid in grids.items() if grid.table.size}

    def _screen_pairs(self, residuals: Residuals) -> list[Candidate]:
        columns = (_get_columns(term) for term in self.fit.state.design.terms if term.groups)
        known = {frozenset(each) for each in columns if len(each) == 2}
        max_count = min(MAX_TERMS_PER_ROUND, self.options.max_pair_count - len(known))
        # A date is excluded because new rows fall beyond its grid, where nothing was learned.
        names = [name for name, schema in self.schemas.items() if schema.kind != "date"]
        grids_by_column = self._build_pair_grids(names if max_count > 0 else (), residuals)
        if len(grids := list(grids_by_column.values())) < 2:
            return []
        left, right = np.triu_indices(len(grids), 1)
        # The prior on the number of pairs is flat, so each one costs less than the one before.
        counts = len(known) + 1 + np.arange(max_count)
        costs = _PAIR_PRIOR_COST + np.log(np.maximum(len(left) / counts, 1))
        rough = prescreen_pairs(grids, residuals)[left, right]
        promising = np.argsort(-rough)[: np.count_nonzero(rough > _PRESCREEN_FRACTION * costs[-1])]
        pairs = [(grids[left[index]], grids[right[index]]) for index in promising]
        pairs = [pair for pair in pairs if frozenset(g.axis.column for g in pair) not in known]
        scored: list[Candidate] = []
        for pair in pairs[:MAX_SCORED_PAIRS]:
            scored.append(score_pair(*pair, residuals))
            recent = [candidate.log_bayes_factor for candidate in scored[-_MAX_FAILURE_COUNT:]]
            if len(recent) == _MAX_FAILURE_COUNT and max(recent) < costs[-1]:
                break
        best = _sort_by_evidence(scored)[:max_count]
        gains = [candidate.log_bayes_factor for candidate in best] - costs[: len(best)]
        accepted = best[: np.append(0, gains.cumsum()).argmax()]
        return [purify_pair(pair, grids_by_column, residuals) for pair in accepted]

    def _screen_details(self, residuals: Residuals) -> list[Candidate]:
        candidates: list[Candidate] = []
        for name, schema in () if self.options.linear else self.schemas.items():
            if schema.kind in ("number", "date"):
                grid = build_grid(self.frame, name, residuals.curvature, _DETAIL_GRID_SIZE)
                assert isinstance(grid.axis, KnotAxis)
                if len(grid.axis.knots) >= _MIN_DETAIL_KNOTS:
                    candidates += score_detail(grid, residuals)
        supported = [c for c in candidates if c.log_bayes_factor > _DETAIL_PRIOR_COST]
        return _sort_by_evidence(supported)[:MAX_TERMS_PER_ROUND]


def _rank_columns(state: PenalizedDesign) -> list[str]:
    """Return the columns by the size of their coefficients, largest first."""
    design, coef = state.design, np.asarray(state.coef)
    sizes = [np.abs(coef[span]).max(initial=0) for span in design.slices]
    terms = (design.terms[index] for index in np.argsort(sizes, kind="stable")[::-1])
    return list(dict.fromkeys(_get_columns(term)[0] for term in terms))


def _get_columns(term: TermSpec) -> tuple[str, ...]:
    assert isinstance(term.basis, TableBasis | IndicatorBasis | TokenBasis)
    return tuple(axis.column for axis in term.basis.axes)


def _sort_by_evidence(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.log_bayes_factor)
