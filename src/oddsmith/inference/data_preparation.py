"""A dataset prepared for inference: its complete cases, class order and full-rank design."""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from oddsmith.dataset.dataset import Dataset
from oddsmith.dataset.label_encoding import select_positive_index
from oddsmith.dataset.partitioned import LabeledBatch
from oddsmith.design.formula import Formula
from oddsmith.diagnostics import Diagnostic
from oddsmith.diagnostics.inference import format_missing_counts
from oddsmith.errors import InputError, Message, Parameter, format_list, suggest_name
from oddsmith.inference.collinearity import find_aliased_columns
from oddsmith.inference.column_selection import infer_column_kinds, resolve_baselines, select_terms
from oddsmith.inference.complete_cases import compute_column_statistics, select_complete_cases
from oddsmith.inference.design_builder import build_regression_design
from oddsmith.inference.levels import order_levels
from oddsmith.inference.regression_design import RegressionDesign, RegressionTerm
from oddsmith.schema import find_level_key

MAX_COEFFICIENTS = 2_000


@dataclass(frozen=True, kw_only=True)
class InferenceOptions:
    formula: Formula | None = None
    robust: bool = False
    profile: bool = False
    wald: bool = False
    has_counts: bool = False  # the dataset's weights are frequency weights
    baselines: dict[str, str] = field(default_factory=dict)


class InferenceData:
    """Class codes in `rows` and `source` follow `classes`, whose first is the baseline."""

    def __init__(self, dataset: Dataset, options: InferenceOptions) -> None:
        self.dataset, self.options = dataset, options
        self.warnings: list[Diagnostic] = []
        terms = select_terms(dataset, options.formula)
        factors = list(dict.fromkeys(factor for term in terms for factor in term))
        self.kinds = infer_column_kinds(dataset, factors)
        baselines = resolve_baselines(dataset, self.kinds, factors, options.baselines)

        rows = dataset.load_rows(self.kinds)
        class_count = len(dataset.labels.classes_by_code)
        self.statistics = statistics = compute_column_statistics(rows, class_count)
        self._validate_rows()
        order = self._order_classes(baselines.get(dataset.roles.target))
        self.classes = [dataset.labels.classes_by_code[code] for code in order]
        self.class_names = [dataset.labels.raw_labels[code] for code in order]

        row_count, total_weight = statistics.summary.row_count, statistics.class_weights.sum()
        scale = dataset.mean_weight if options.has_counts else row_count / total_weight
        self.observation_count = round(total_weight * scale)
        has_missing = statistics.incomplete_count > 0
        self.rows = select_complete_cases(rows, has_missing, np.argsort(order), scale)
        if options.has_counts:
            list(self.rows.map(partial(_validate_counts, dataset.table.name, dataset.roles.weight)))

        levels = {
            name: order_levels(name, each, dataset.table.get_level_order(name), baselines.get(name))
            for name, each in statistics.summary.level_counts.items()
        }
        self.unreduced_design = build_regression_design(
            terms, self.rows, statistics, levels, options.has_counts
        )
        self._encode_rows(self.unreduced_design)

    def select_terms(self, terms: list[RegressionTerm]) -> Self:
        """Return the same rows under a smaller model, which needs no likelihood-ratio tests."""
        subset = copy(self)
        subset.options, subset.warnings = replace(self.options, wald=True), []
        subset._encode_rows(self.design.select_terms(terms))
        return subset

    @property
    def exclusions(self) -> list[Diagnostic]:
        """The reasons for which rows were not used."""
        row_count = self.statistics.incomplete_count
        values = {"row_count": row_count, "missing_counts": self._get_missing_counts()}
        incomplete = [Diagnostic("incomplete_rows", values=values)] if row_count else []
        return [*self.dataset.exclusions, *incomplete]

    def validate_coefficient_count(self, max_count: int, method: Message) -> None:
        count = (self.design.design.width + 1) * (len(self.classes) - 1)
        if count > max_count:
            widest = sorted(self.design.terms, key=lambda term: -term.basis.width)[:3]
            details = "".join(
                f"; {term.name!r} has {term.basis.width:,} terms"
                for term in widest
                if term.basis.width > 1
            )
            option = Parameter("formula" if self.options.formula else "features")
            raise InputError(
                t"This model has {count:,} coefficients, and the limit for {method} is "
                t"{max_count:,}. Choose fewer columns with {option}{details}."
            )

    def _get_missing_counts(self) -> dict[str, int]:
        names, counts = [*self.kinds, self.dataset.roles.group], self.statistics.missing_counts
        return {name: int(n) for name, n in zip(names, counts, strict=True) if name and n}

    def _validate_rows(self) -> None:
        dataset, statistics = self.dataset, self.statistics
        if len(absent := np.flatnonzero(statistics.class_weights == 0)):
            names = format_list(dataset.labels.raw_labels[code] for code in absent)
            qualifier = f"of class {names} " if statistics.summary.row_count else ""
            raise InputError(
                t"No row {qualifier}in {dataset.table.name} is complete. Missing values: "
                t"{format_missing_counts(self._get_missing_counts())}. Exclude a column with "
                t"{Parameter('ignore')}."
            )
        if (group := dataset.roles.group) and statistics.estimate_group_count() < 2:
            raise InputError(t"{Parameter('group')} needs two groups or more; {group!r} has one.")
        for name, examples in statistics.failure_examples.items():
            values = {"kind": self.kinds[name], "examples": list(examples)}
            self.warnings.append(Diagnostic("incomplete_unparsed_values", name, values))

    def _order_classes(self, baseline: str | None) -> list[int]:
        """Return the dataset's class codes, with the baseline first."""
        labels, positive = self.dataset.labels, self.dataset.options.positive
        codes = list(range(len(labels.classes_by_code)))
        if len(codes) > 2 and (
            levels := self.dataset.table.get_level_order(self.dataset.roles.target)
        ):
            declared = (labels.codes.get(find_level_key(label, labels.codes)) for label in levels)
            codes = [code for code in dict.fromkeys([*declared, *codes]) if code is not None]
        if baseline is not None:
            first = labels.codes.get(find_level_key(baseline, labels.codes))
            if first is None:
                hint = suggest_name(baseline, labels.raw_labels)
                raise InputError(t"{Parameter('baseline')}: {baseline!r} is not a class. {hint}")
            if positive and first:
                raise InputError(
                    t"{baseline!r} cannot be both {Parameter('positive')} and "
                    t"{Parameter('baseline')}."
                )
            return sorted(codes, key=lambda code: code != first)
        if self.options.has_counts and len(codes) == 2 and not positive:  # rarer by count
            keys, order = sorted(labels.codes, key=labels.codes.__getitem__), labels.order
            weights = self.statistics.class_weights.round(9)[order]
            index = select_positive_index([keys[code] for code in order], weights)
            return [order[1 - index], order[index]]
        return codes

    def _encode_rows(self, design: RegressionDesign) -> None:
        self.design = design
        self.validate_coefficient_count(MAX_COEFFICIENTS, "infer")
        self.source = self.rows.to_block_source(design.encode)
        self.redundant = self._drop_aliased_columns()

    def _drop_aliased_columns(self) -> list[str]:
        aliased = find_aliased_columns(self.source, self.design.column_indices)
        if not aliased:
            return []
        names = dict(zip(self.design.column_indices, self.design.coefficient_names, strict=True))
        by_cause: dict[tuple[str, ...], list[str]] = {}
        for index, causes in aliased.items():
            by_cause.setdefault(tuple(names[cause] for cause in causes), []).append(names[index])
        self.warnings += [
            Diagnostic("redundant_terms", values={"terms": terms, "determined_by": list(causes)})
            for causes, terms in by_cause.items()
        ]
        self.design = self.design.drop_columns(aliased)
        del self.source  # so that the two encodings are never in memory together
        self.source = self.rows.to_block_source(self.design.encode)
        return [names[index] for index in aliased]


def _validate_counts(table_name: str, column: str | None, batch: LabeledBatch) -> None:
    counts = np.asarray(batch.weight)
    for row in np.flatnonzero(~np.isclose(counts, counts.round(), rtol=1e-9, atol=0)):
        raise InputError(
            t"{table_name}, column {column!r}, row {batch.frame.index[row] + 1:,}: a count must be "
            t"a whole number, not {counts[row]:g}. For sampling weights use {Parameter('weight')}."
        )
