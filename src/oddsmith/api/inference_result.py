"""The object that `infer` returns."""

from collections.abc import Iterator, Sequence
from typing import Any, Unpack

import msgspec
import numpy as np

from oddsmith.api.predict import Columns, join_columns, read_partitions
from oddsmith.atomic_write import FilePath, validate_output_paths, write_atomically
from oddsmith.dataset.options import ColumnNames, TableKeywords, parse_column_list
from oddsmith.diagnostics import Diagnostic, warn
from oddsmith.errors import suggest_name
from oddsmith.inference.results import Coefficient, InferenceSummary, join_crude_estimates
from oddsmith.inference.risk_prediction import FittedRegression, InputCounts
from oddsmith.io import write_table
from oddsmith.report.coefficients import format_inference, render_inference_fragment
from oddsmith.results import Label
from oddsmith.schema import RawColumn


class InferenceResult(InferenceSummary, kw_only=True):
    """Coefficients, standard errors, odds ratios and tests. Returned by `infer`.

    `result["age"]` is one `Coefficient`; with three or more classes, `result["age", label]` is.

    Attributes
    ----------
    terms : list of Coefficient
        The intercept and then each coefficient, for each class after the baseline.
    tests : list of TermTest
        The joint test of each term.
    margins : list of MarginalEffect or None
        Set by `margins=True`.
    crude : list of CrudeEstimate or None
        Set by `crude=True`.
    predictions : dict of ndarray or None
        Set by `predict=...`.
    deviance, null_deviance, aic, df_residual : float
        As R's `glm` reports them.
    warnings, left_out : list of str
        Problems with the fit, and the reasons for which rows were not used.
    diagnostics : list of Diagnostic
        The same messages as data.

    Notes
    -----
    A coefficient is a change in log-odds against the baseline class, with the other terms held
    fixed. Its odds ratio is `exp(coef)`.
    """

    predictions: dict[str, np.ndarray] | None = None
    _fitted: FittedRegression
    _input_paths: list[object]

    def __getitem__(self, key: str | tuple[str, Label]) -> Coefficient:
        rows = {row.term if row.label is None else (row.term, row.label): row for row in self.terms}
        if key not in rows:
            raise KeyError(f"There is no term {key!r}. {suggest_name(str(key), map(str, rows))}")
        return rows[key]

    @property
    def covariance(self) -> np.ndarray:
        """The covariance of the coefficients, in the order of `terms`."""
        return self._fitted.compute_covariance()

    @property
    def table(self) -> dict[str, list[Any]]:
        """`terms`, joined with `crude`, as a dict of columns for pandas, Polars or Arrow."""
        rows = []
        for _, _, adjusted, crude in join_crude_estimates(self):
            baseline = {"coef": 0.0, "odds_ratio": 1.0} if crude and crude.is_baseline else {}
            rows.append(
                msgspec.to_builtins(adjusted or baseline) | msgspec.to_builtins(crude or {})
            )
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in names}

    def as_dict(self) -> dict[str, Any]:
        """Return every field as JSON types, as `oddsmith infer --json` prints them."""
        fields = {name: getattr(self, name) for name in InferenceSummary.__struct_fields__}
        if self.predictions:
            values = np.column_stack(list(self.predictions.values()))
            rows = np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
            fields["predictions"] = [dict(zip(self.predictions, row, strict=True)) for row in rows]
        return msgspec.to_builtins(fields)

    def predict(self, data: object, **options: Unpack[TableKeywords]) -> dict[str, np.ndarray]:
        """Compute each row's probability, with a 95% confidence interval.

        Parameters
        ----------
        data : table
            It holds the columns of the model. Knots and levels are those of the fit.
        **options
            How to read `data`, as in `infer`.

        Returns
        -------
        dict of ndarray
            `probability`, `low` and `high`, which are NaN where a row has a missing value. With
            three or more classes, `probability_LABEL`, `low_LABEL` and `high_LABEL` for each.

        Examples
        --------
        >>> result = oddsmith.infer("tumours.csv", formula="diagnosis ~ `mean radius`")
        >>> list(result.predict({"mean radius": [12.0, 16.0]}))
        ['probability', 'low', 'high']
        """
        predictions, diagnostics = self._predict(data, options)
        warn(diagnostics)
        return predictions

    def write_predictions(
        self,
        data: object,
        output: FilePath,
        *,
        keep: ColumnNames | None = None,
        **options: Unpack[TableKeywords],
    ) -> None:
        """Stream the columns of `predict` to a file, for a table of any size.

        Parameters
        ----------
        data : table
            It holds the columns of the model, as in `predict`.
        output : path
            Its suffix selects the format.
        keep : str or list of str, optional
            Columns of `data` to copy to the output.
        **options
            How to read `data`, as in `infer`.

        Examples
        --------
        >>> result = oddsmith.infer("tumours.csv", formula="diagnosis ~ `mean radius`")
        >>> result.write_predictions("tumours.csv", "risks.csv", keep="sample_id")
        """
        warn(self._write_predictions(data, output, keep, options))

    def save(self, path: FilePath) -> list[str]:
        """Write `table` in the format of the suffix of `path`.

        Parameters
        ----------
        path : path
            It must not be an input of the fit.

        Returns
        -------
        list of str
            The warnings from writing the file.
        """
        return list(map(str, self._write_table(path)))

    def report(self, path: FilePath) -> None:
        """Write a forest plot, each spline with its band, and the tables, as one HTML page.

        Parameters
        ----------
        path : path
            It is replaced atomically, and must not be an input of the fit.
        """
        from oddsmith.report.inference_page import render_inference_page

        validate_output_paths([path], self._input_paths)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(render_inference_page(self, self._fitted), encoding="utf-8")

    def __repr__(self) -> str:
        return format_inference(self, self.predictions)

    def _repr_html_(self) -> str:
        return render_inference_fragment(self, self.predictions)

    def _write_table(self, path: FilePath) -> list[Diagnostic]:
        validate_output_paths([path], self._input_paths)
        columns = {
            name: RawColumn(values)
            if name in ("term", "class", "at", "rows", "events")
            else np.array(values, float)
            for name, values in self.table.items()
        }
        return write_table(path, [columns])

    def _predict(self, data: object, options: TableKeywords) -> tuple[Columns, list[Diagnostic]]:
        diagnostics: list[Diagnostic] = []
        parts = list(self._predict_partitions(data, options, (), diagnostics))
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return columns, diagnostics

    def _write_predictions(
        self, data: object, output: FilePath, keep: ColumnNames | None, options: TableKeywords
    ) -> list[Diagnostic]:
        validate_output_paths([output], [data, *self._input_paths])
        diagnostics: list[Diagnostic] = []
        kept_names = () if keep is None else parse_column_list(keep)
        parts = self._predict_partitions(data, options, kept_names, diagnostics)
        return write_table(output, parts) + diagnostics

    def _predict_partitions(
        self, data: object, options: TableKeywords, keep: Sequence[str], notes: list[Diagnostic]
    ) -> Iterator[Columns]:
        """Yield each partition's output columns, then append the diagnostics to `notes`."""
        fitted, total = self._fitted, InputCounts()
        results = read_partitions(
            data, fitted.kinds, fitted.read_options, fitted.predict_frame, options, keep, notes
        )
        for kept_columns, (columns, counts) in results:
            total += counts
            yield join_columns(kept_columns, columns)
        notes += fitted.check_inputs(total)
