"""`Model`: the result of `fit` and `load`."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import starmap
from typing import Any, Unpack

import numpy as np

from oddsmith.api.evaluate import Evaluation
from oddsmith.api.evaluate_table import evaluate_table
from oddsmith.api.monitor import DriftReport, monitor_table
from oddsmith.api.predict import (
    compute_output_columns,
    compute_reasons,
    join_columns,
    map_partitions,
)
from oddsmith.api.record_reader import RecordReader
from oddsmith.atomic_write import FilePath, validate_output_paths
from oddsmith.dataset.options import (
    ColumnNames,
    TableKeywords,
    parse_column_list,
)
from oddsmith.decision import DecisionOptions, DecisionRule
from oddsmith.diagnostics import warn
from oddsmith.errors import InputError, Parameter
from oddsmith.export.scorecard import PointsScale, build_scorecard, find_scorecard
from oddsmith.io import write_table
from oddsmith.model import compute_coefficients, compute_shape_functions
from oddsmith.results import Label
from oddsmith.schema import Frame
from oddsmith.serialization.artifact import ModelArtifact
from oddsmith.serialization.model_file import read_model, validate_model_path, write_model


class Model:
    """A trained classifier, with its decision rule and its held-out evaluation.

    `oddsmith.fit` and `oddsmith.load` create one. Printing it gives the summary.

    Notes
    -----
    In every method, `data` is a path, a glob, a DataFrame, an Arrow table, a dict of columns or
    of one row's values, or a list of such rows. `**options` are the keywords of `fit` for reading
    a table: `no_header`, `sheet`, `encoding`, `separator`, `decimal`, `date_format`, `missing`,
    `memory` and `scheduler`. A column that differs from training raises an `OddsmithWarning`.

    Examples
    --------
    >>> oddsmith.load("tumours.json").classes
    ['benign', 'malignant']
    """

    def __init__(
        self,
        artifact: ModelArtifact,
        get_held_out: Callable[[], np.ndarray] | None = None,
        input_paths: Sequence[object] = (),
    ) -> None:
        self._artifact = artifact
        self._get_held_out = get_held_out
        self._input_paths = input_paths  # no output may overwrite these

    @property
    def classes(self) -> list[Label]:
        """The labels in sorted order, which is the order of `predict_proba`'s columns."""
        return self._artifact.labels.classes

    @property
    def positive(self) -> Label | None:
        """The positive class; None with three or more classes."""
        return self._artifact.labels.positive

    @property
    def threshold(self) -> float | None:
        """The lowest probability classified as positive; None with three or more classes."""
        return self._artifact.evaluation.rule.threshold

    @property
    def coefficients(self) -> dict[str, Any]:
        """Log-odds by term, in the columns' own units; one for each of three or more classes."""
        return compute_coefficients(self._artifact.predictor)

    @cached_property
    def evaluation(self) -> Evaluation:
        """The held-out metrics."""
        shape_functions = compute_shape_functions(self._artifact.predictor)
        scorecard = find_scorecard(self._artifact.predictor)
        return Evaluation(self._artifact.evaluation, shape_functions, scorecard)

    @cached_property
    def held_out(self) -> np.ndarray | None:
        """Each row's out-of-sample probability, or NaN if it was never held out.

        With three or more classes it has a column for each. It is None for a loaded model.
        """
        return self._get_held_out() if self._get_held_out else None

    def predict_proba(self, data: object, **options: Unpack[TableKeywords]) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        data : table
        **options
            How to read `data`; see `Model`.

        Returns
        -------
        ndarray of shape (row_count, class_count)
            The columns are in the order of `classes`.

        Examples
        --------
        >>> model.predict_proba("tumours.csv").shape
        (569, 2)
        """
        probabilities = self._apply(self._artifact.predictor.compute_probabilities, data, options)
        return probabilities.take(self._artifact.labels.order, axis=1)

    def predict(
        self, data: object, threshold: float | None = None, **options: Unpack[TableKeywords]
    ) -> np.ndarray:
        """Predict each row's label by the decision rule.

        Parameters
        ----------
        data : table
        threshold : float, optional
            Overrides the model's threshold.
        **options
            How to read `data`; see `Model`.

        Returns
        -------
        ndarray of shape (row_count,)
            None where the rule abstains.

        Examples
        --------
        >>> print(model.predict("tumours.csv")[0])
        malignant
        """
        rule = self._get_rule(threshold)
        probabilities = self._apply(self._artifact.predictor.compute_probabilities, data, options)
        outcomes = [*self._artifact.labels.classes_by_code, *[None] * rule.action_count]
        return np.array(outcomes)[rule.predict_outcomes(probabilities)]

    def predict_actions(self, data: object, **options: Unpack[TableKeywords]) -> np.ndarray:
        """Predict each row's action, from the further columns of the table of costs.

        Parameters
        ----------
        data : table
        **options
            How to read `data`; see `Model`.

        Returns
        -------
        ndarray of object, of shape (row_count,)
            The name of the action, or None where the rule takes none.

        Examples
        --------
        >>> set(model.predict_actions("tumours.csv"))
        {None}
        """
        rule = self._get_rule(None)
        probabilities = self._apply(self._artifact.predictor.compute_probabilities, data, options)
        outcomes = [*[None] * len(self.classes), *(rule.actions or [None])]
        return np.array(outcomes, object)[rule.predict_outcomes(probabilities)]

    def reasons(
        self,
        data: object,
        count: int = 3,
        threshold: float | None = None,
        **options: Unpack[TableKeywords],
    ) -> np.ndarray:
        """Describe the largest contributions to each row's prediction.

        For a model with a scorecard, describe instead the bins that cost the most points.

        Parameters
        ----------
        data : table
        count : int, default 3
            The number of reasons for each row.
        threshold : float, optional
            Overrides the model's threshold.
        **options
            How to read `data`; see `Model`.

        Returns
        -------
        ndarray of str, of shape (row_count, count)

        Examples
        --------
        >>> model.reasons("tumours.csv", count=2).shape
        (569, 2)
        """
        _validate_minimum("count", count, 1)
        function = partial(compute_reasons, self._artifact, self._get_rule(threshold), count)
        return self._apply(function, data, options)

    def contributions(
        self, data: object, **options: Unpack[TableKeywords]
    ) -> dict[str, np.ndarray]:
        """Split each row's log-odds into one contribution for each term.

        Parameters
        ----------
        data : table
        **options
            How to read `data`; see `Model`.

        Returns
        -------
        dict of ndarray
            The log-odds of a typical row as "(typical)", then the contribution of each column
            and of each pair ("a & b"). They sum to the row's log-odds. With three or more
            classes, each array has a column for each class.

        Examples
        --------
        >>> sum(model.contributions("tumours.csv").values()).shape
        (569,)
        """
        predictor = self._artifact.predictor
        values = self._apply(predictor.compute_contributions, data, options)
        by_name = {"(typical)": np.tile(predictor.intercept, (len(values), 1))}
        by_name |= zip(predictor.contribution_names, values.swapaxes(0, 1), strict=True)
        return {name: x[:, 0] if x.shape[1] == 1 else x for name, x in by_name.items()}

    def write_predictions(
        self,
        data: object,
        output: FilePath | None = None,
        *,
        keep: ColumnNames | None = None,
        reasons: int = 0,
        threshold: float | None = None,
        points: bool = False,
        base_points: float = 600,
        base_odds: float = 50,
        pdo: float = 20,
        **options: Unpack[TableKeywords],
    ) -> None:
        """Stream the predictions for a table of any size to a file, as `oddsmith predict` does.

        Parameters
        ----------
        data : table
        output : path, optional
            Its suffix selects the format. By default, CSV is written to standard output.
        keep : str or list of str, optional
            Columns of `data` to copy to the output.
        reasons : int, default 0
            The number of reasons for each row.
        threshold : float, optional
            Overrides the model's threshold.
        points : bool, default False
            Add the column `points`, from the scorecard of a binned model.
        base_points, base_odds, pdo : float, default 600, 50 and 20
            The scale of the points; see `scorecard`.
        **options
            How to read `data`; see `Model`.

        Examples
        --------
        >>> model.write_predictions("tumours.csv", "scored.parquet", keep="sample_id")
        """
        validate_output_paths([output], [data, *self._input_paths])
        _validate_minimum("reasons", reasons, 0)
        artifact, kept_names = self._artifact, () if keep is None else parse_column_list(keep)
        scale, rule = PointsScale(base_points, base_odds, pdo), self._get_rule(threshold)
        scorecard = find_scorecard(artifact.predictor, scale, required=points)
        function = partial(
            compute_output_columns, artifact, rule, reasons, scorecard=scorecard, points=points
        )
        partitions = map_partitions(artifact, data, function, options, kept_names)
        warn(write_table(output, starmap(join_columns, partitions)))

    def evaluate(
        self,
        data: object,
        threshold: float | None = None,
        *,
        by: ColumnNames | None = None,
        **options: Unpack[TableKeywords],
    ) -> Evaluation:
        """Evaluate the model on another labelled table.

        Parameters
        ----------
        data : table
            It holds the target column. The weight and group columns are used if present.
        threshold : float, optional
            Overrides the model's threshold.
        by : str or list of str, optional
            Also report the metrics for each level of these columns.
        **options
            How to read `data`; see `Model`.

        Returns
        -------
        Evaluation

        Examples
        --------
        >>> model.evaluate("tumours.csv").metrics["auc"].value > 0.99
        True
        """
        result = evaluate_table(self._artifact, self._get_rule(threshold), data, by, options)
        warn(result.diagnostics)
        return Evaluation(result, self.evaluation.effects, self.evaluation.scorecard)

    def monitor(
        self, data: object, *, time: str | None = None, **options: Unpack[TableKeywords]
    ) -> DriftReport:
        """Check new rows for drift from the training data.

        Parameters
        ----------
        data : table
            If it holds the target column, the metrics are reported too. The weight and group
            columns are used if present.
        time : str, optional
            Also report on each period: a calendar period of a column of dates, or each distinct
            value of any other column.
        **options
            How to read `data`; see `Model`.

        Returns
        -------
        DriftReport
            Its `alerts` are not issued as warnings.

        Examples
        --------
        >>> model.monitor("tumours.csv").alerts
        []
        """
        report = monitor_table(self._artifact, data, time, options)
        warn(report.diagnostics)
        return report

    def save(self, path: FilePath) -> None:
        """Save the model as JSON, for `oddsmith.load`.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> model.save("model.json")
        """
        validate_model_path(path)
        validate_output_paths([path], self._input_paths)
        write_model(self._artifact, path)

    def report(self, path: FilePath) -> None:
        """Write the held-out metrics and the columns' effects as one self-contained HTML page.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> model.report("report.html")
        """
        validate_output_paths([path], self._input_paths)
        self.evaluation.report(path)

    def to_sql(
        self,
        table: str = "data",
        dialect: str = "duckdb",
        keep: ColumnNames | None = None,
        *,
        reasons: int = 0,
        points: bool = False,
        base_points: float = 600,
        base_odds: float = 50,
        pdo: float = 20,
    ) -> str:
        """Express the model as one SELECT statement.

        Parameters
        ----------
        table : str, default "data"
            The table to score, as `table` or `schema.table`.
        dialect : {"duckdb", "postgres", "sqlite"}, default "duckdb"
        keep : str or list of str, optional
            Columns of the table to copy to the result.
        reasons : int, default 0
            The number of reasons for each row: those of `reasons` for a binned model, and
            otherwise the names of the columns or pairs that those describe.
        points : bool, default False
            Add the column `points`, from the scorecard of a binned model.
        base_points, base_odds, pdo : float, default 600, 50 and 20
            The scale of the points; see `scorecard`.

        Returns
        -------
        str

        Examples
        --------
        >>> "SELECT" in model.to_sql("samples", dialect="postgres")
        True
        """
        from oddsmith.export.sql.query import to_sql

        artifact, scale = self._artifact, PointsScale(base_points, base_odds, pdo)
        return to_sql(
            artifact.predictor,
            artifact.evaluation.rule,
            artifact.labels,
            artifact.read_options,
            table,
            dialect,
            () if keep is None else parse_column_list(keep),
            reasons,
            find_scorecard(artifact.predictor, scale, required=points),
            points,
        )

    def scorecard(
        self,
        path: FilePath | None = None,
        *,
        base_points: float = 600,
        base_odds: float = 50,
        pdo: float = 20,
    ) -> dict[str, list[Any]]:
        """Express a binned model as a table of integer points, of which more are safer.

        Parameters
        ----------
        path : path, optional
            Also write the table here, as CSV or a workbook according to the suffix.
        base_points : float, default 600
            The points at odds of `base_odds` to 1 against the positive class.
        base_odds : float, default 50
        pdo : float, default 20
            The points that double those odds.

        Returns
        -------
        dict of list
            The columns `column`, `bin`, `low`, `high`, `rows`, `event_rate` and `points`.

        Examples
        --------
        >>> binned = oddsmith.fit("tumours.csv", "diagnosis", features="mean radius", binned=True)
        >>> binned.scorecard("card.csv")["bin"][-1]
        '(blank)'
        """
        validate_output_paths([path], self._input_paths)
        scale = PointsScale(base_points, base_odds, pdo)
        columns = build_scorecard(self._artifact.predictor, scale).to_columns()
        if path is not None:
            warn(write_table(path, [columns]))
        return columns

    def __repr__(self) -> str:
        return str(self.evaluation)

    def _repr_html_(self) -> str:
        return self.evaluation._repr_html_()

    @cached_property
    def _record_reader(self) -> RecordReader:
        return RecordReader(self._artifact)

    def _get_rule(self, threshold: float | None) -> DecisionRule:
        rule = self._artifact.evaluation.rule
        if threshold is None:
            return rule
        return DecisionOptions(threshold=threshold, costs=rule.costs).build_rule(len(self.classes))

    def _apply(
        self, function: Callable[[Frame], np.ndarray], data: object, options: TableKeywords
    ) -> np.ndarray:
        data = self._record_reader.convert_single_row(data)
        if type(data) is dict and not options:
            frame = self._record_reader.read_regular_record(data)
            if frame is not None:
                return function(frame)
        partitions = map_partitions(self._artifact, data, function, options)
        return np.concatenate([result for _, result in partitions])


def load(path: FilePath) -> Model:
    """Load a saved model. No code in the file is executed.

    Parameters
    ----------
    path : path
        A file written by `Model.save` or `fit`, in this or any earlier release.

    Returns
    -------
    Model

    Examples
    --------
    >>> oddsmith.load("tumours.json").positive
    'malignant'
    """
    return Model(read_model(path))


def _validate_minimum(name: str, value: int, minimum: int) -> None:
    if value < minimum:
        raise InputError(t"{Parameter(name)} must be {minimum} or more, not {value}.")
