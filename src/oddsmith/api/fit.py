"""`fit`: train a model on a labelled table, and evaluate it on held-out rows."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from oddsmith import progress
from oddsmith.api.model import Model
from oddsmith.api.provenance import format_fit_command
from oddsmith.api.training_job import TrainingJob, pop_model_options
from oddsmith.atomic_write import FilePath, validate_output_paths
from oddsmith.dataset.dataset import Dataset, open_dataset
from oddsmith.dataset.options import (
    ColumnNames,
    ColumnPairs,
    DatasetOptions,
    MissingCodes,
    is_path,
    pop_keywords,
)
from oddsmith.decision import DecisionOptions, check_target
from oddsmith.decision.cost_matrix import read_cost_matrix
from oddsmith.diagnostics import warn
from oddsmith.model import ModelOptions
from oddsmith.monitoring.profiles import add_held_out_scores
from oddsmith.results import Label
from oddsmith.serialization.artifact import ModelArtifact
from oddsmith.serialization.model_file import validate_model_path
from oddsmith.validation.alternative_splits import (
    check_alternative_splits,
    evaluate_alternative_splits,
)
from oddsmith.validation.cross_validation import ValidationResult, cross_validate, evaluate_test_set
from oddsmith.validation.diagnostics import check_refitted_rule, collect_diagnostics
from oddsmith.validation.segments import read_segmentations


def fit(
    data: object,
    target: str,
    *,
    output: FilePath | None = None,
    report: FilePath | None = None,
    # Columns
    positive: Label | Iterable[Label] | None = None,
    features: ColumnNames | None = None,
    ignore: ColumnNames | None = None,
    numeric: ColumnNames | None = None,
    categorical: ColumnNames | None = None,
    text: ColumnNames | None = None,
    exact: ColumnNames | None = None,
    weight: str | None = None,
    # Validation
    test: object = None,
    group: str | None = None,
    time: str | None = None,
    by: ColumnNames | None = None,
    seed: int = 0,
    # Decision
    threshold: float | None = None,
    miss_cost: float | None = None,
    false_alarm_cost: float | None = None,
    costs: object = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    max_flagged: float | None = None,
    min_confidence: float | None = None,
    min_accuracy: float | None = None,
    # Model
    interactions: int | None = None,
    pair: ColumnPairs | None = None,
    increasing: ColumnNames | None = None,
    decreasing: ColumnNames | None = None,
    linear: bool = False,
    binned: bool = False,
    l1_ratio: float = 0.0,
    C: float | None = None,
    # Reading
    no_header: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    missing: MissingCodes | None = None,
    # Scale
    memory: str | int | None = None,
    scheduler: str | None = None,
) -> Model:
    """Train a classifier on a table, and evaluate it on held-out rows.

    Parameters
    ----------
    data : path, glob, DataFrame, Arrow table or dict of columns
        The training table.
    target : str
        The column that holds the labels.
    output, report : path, optional
        Where to save the model, and the HTML report.
    positive : label or list of labels, optional
        The positive class; several labels are pooled against the rest. Defaults to 1, true or
        yes if the labels are such a pair, and otherwise to the rarer class.
    features, ignore : str or list of str, optional
        Use only these columns; exclude these columns. A string is a comma-separated list.
    numeric, categorical, text : str or list of str, optional
        Override the inferred type of these columns.
    exact : str or list of str, optional
        Categories whose labels are distinct as written, such as Aa and AA, or NA as a level.
    weight : str, optional
        A column of sampling weights. Their scale has no effect; rows of weight 0 are excluded.
    test : table, optional
        Evaluate on this table instead of by cross-validation.
    group : str, optional
        A column whose equal values stay on one side of every split.
    time : str, optional
        A column of dates or numbers: train on earlier rows, and evaluate on later ones.
    by : str or list of str, optional
        Also report the metrics for each level of these columns, which need not be features.
    seed : int, default 0
        The seed of the split.
    threshold : float, optional
        The lowest probability that is classified as positive. Defaults to 0.5.
    miss_cost, false_alarm_cost : float, optional
        The costs of a false negative and of a false positive, each 1 by default. They set the
        threshold that minimises the expected cost.
    costs : table, nested dict or square array, optional
        The cost of each prediction (columns) for each true class (rows). A column that names no
        class is an action, such as "review", on which the rule abstains.
    min_recall, min_precision, max_flagged : float, optional
        Tune the threshold on held-out rows to meet one of these targets. `max_flagged` bounds
        the fraction of rows classified as positive.
    min_confidence, min_accuracy : float, optional
        Abstain where the likeliest class has a probability under `min_confidence`, or on as few
        rows as give the rest a held-out accuracy of `min_accuracy`.
    interactions : int, optional
        The most pairwise terms to use. By default, as many as the data supports; none if
        `linear` or `C` is given.
    pair : list of (str, str), optional
        Pairs of columns whose interaction is always included.
    increasing, decreasing : str or list of str, optional
        Numeric or date columns in which the positive class's probability is monotone.
    linear : bool, default False
        Fit one slope for each numeric column, instead of a spline.
    binned : bool, default False
        Give each column about ten bins at most, instead of a spline: the model of a scorecard.
    l1_ratio : float, default 0
        The elastic-net mixing parameter, from 0 (ridge) to 1 (lasso).
    C : float, optional
        The inverse of the penalty strength. Tuned by default.
    no_header : bool, default False
        The file's first row is data. The columns are then named "1", "2" and so on.
    sheet : str, optional
        The sheet of a workbook.
    encoding, separator, decimal, date_format : str, optional
        The file's text encoding, field separator, decimal mark and `strptime` date format.
        Each is detected by default.
    missing : dict, str or list of str, optional
        Values to treat as missing, as ``{"pdays": 999}`` or ``"pdays=999"``. Saved with the model.
    memory : str or int, optional
        A memory budget, such as "2GB". A larger table is streamed from disk.
    scheduler : str, optional
        The address of a Dask scheduler to run on.

    Returns
    -------
    Model
        Trained on all rows of `data`. Its `evaluation` holds the held-out metrics.

    Raises
    ------
    InputError
        If the table or an option cannot be used.

    Examples
    --------
    >>> model = oddsmith.fit("tumours.csv", target="diagnosis", miss_cost=4)
    >>> model.positive, model.threshold
    ('malignant', 0.2)
    """
    keywords = dict(locals())
    pop_keywords(keywords, ["data", "target", "output", "report"])
    command = format_fit_command(data, target, keywords, fit.__kwdefaults__ or {})
    input_paths = list(filter(is_path, (data, keywords.pop("test"), costs)))
    validate_output_paths([output, report], input_paths)
    if output:
        validate_model_path(output)
    model_options = pop_model_options(keywords)
    decision_keywords = pop_keywords(keywords, DecisionOptions.__struct_fields__)

    with open_dataset(data, DatasetOptions.from_keywords(target=target, **keywords)) as dataset:
        if costs is not None:
            matrix, actions = read_cost_matrix(costs, dataset.labels.classes_by_code)
            decision_keywords |= {"costs": matrix, "actions": actions}
        artifact, validation = _train_and_validate(
            dataset, test, model_options, DecisionOptions(**decision_keywords)
        )
    artifact.evaluation.command = command

    get_held_out = partial(validation.predictions.scatter_probabilities, validation.table_row_count)
    model = Model(artifact, get_held_out, input_paths)
    if report:
        model.report(report)
    if output:
        model.save(output)
    warn(artifact.evaluation.diagnostics)
    return model


def _train_and_validate(
    dataset: Dataset, test: object, model_options: ModelOptions, decision_options: DecisionOptions
) -> tuple[ModelArtifact, ValidationResult]:
    labels, class_count = dataset.labels, len(dataset.labels.classes_by_code)
    decision_options.validate_class_count(class_count)
    job = TrainingJob(dataset, model_options)
    with ExitStack() as stack:
        if test is not None:  # opened first, so that an error in it precedes the training
            test_options = replace(
                dataset.options, features=tuple(job.kinds), read_options=job.read_options
            )
            test_set = stack.enter_context(open_dataset(test, test_options, labels))
        segmentations = read_segmentations(dataset if test is None else test_set)
        if test is None or decision_options.tuning_target:  # never tuned on test rows
            validation, predictor = cross_validate(dataset, job.rows, job.train)
            rule, predicted, rule_diagnostics = validation.tune_rule(decision_options)
        else:
            with progress.track_task("Fitting"):
                predictor = job.train(job.rows)
            rule, rule_diagnostics = decision_options.build_rule(class_count), []
        if test is not None:
            validation = evaluate_test_set(test_set, predictor, dataset)
            predicted = rule.predict_outcomes(validation.predictions.probabilities)
        performance = validation.predictions.compute_metrics(rule, predicted)
        diagnostics = collect_diagnostics(dataset, job.rows, validation, performance)
        diagnostics += validation.diagnostics
        diagnostics += rule_diagnostics or check_target(rule, performance)
        diagnostics += check_refitted_rule(predictor, rule, validation, performance)
        alternative_splits = evaluate_alternative_splits(
            dataset, job.rows, job.train, validation, rule
        )
        diagnostics += check_alternative_splits(alternative_splits, performance)

    artifact = job.build_artifact(
        labels, predictor, rule, performance, validation.method, diagnostics
    )
    segments = validation.predictions.evaluate_segments(segmentations, rule, predicted)
    add_held_out_scores(predictor, validation.predictions.probabilities)
    artifact.evaluation.segments = segments
    artifact.evaluation.alternative_splits = alternative_splits
    return artifact, validation
