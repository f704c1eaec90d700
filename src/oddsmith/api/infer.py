"""`infer`: an unpenalized fit with standard errors, confidence intervals and tests."""

from collections.abc import Iterable, Mapping

from msgspec import structs

from oddsmith.api.inference_result import InferenceResult
from oddsmith.atomic_write import FilePath, validate_output_paths
from oddsmith.blocks import single_blas_thread
from oddsmith.dataset.dataset import open_dataset
from oddsmith.dataset.options import (
    ColumnNames,
    DatasetOptions,
    MissingCodes,
    TableKeywords,
    is_path,
    pop_keywords,
)
from oddsmith.design.formula import Formula
from oddsmith.diagnostics import Diagnostic, warn
from oddsmith.errors import InputError, Parameter
from oddsmith.inference.analysis import analyze_data
from oddsmith.inference.column_selection import parse_baselines
from oddsmith.inference.crude_estimates import compute_crude_estimates
from oddsmith.inference.data_preparation import InferenceData, InferenceOptions
from oddsmith.inference.marginal_effects import compute_marginal_effects
from oddsmith.inference.risk_prediction import FittedRegression
from oddsmith.results import Label

_NO_LIKELIHOOD_RATIO = "profile intervals need likelihood ratios, which a sandwich invalidates"
CONFLICTING_OPTIONS = {
    ("formula", "target"): "the formula names the target",
    ("formula", "features"): "the formula names the columns",
    ("weight", "count"): "the first holds sampling weights, and the second counts repeated rows",
    ("robust", "group"): "clustered standard errors are robust too",
    ("profile", "robust"): _NO_LIKELIHOOD_RATIO,
    ("profile", "group"): _NO_LIKELIHOOD_RATIO,
    ("profile", "weight"): _NO_LIKELIHOOD_RATIO,
}
PREREQUISITE_OPTIONS = {"predict_output": "predict", "keep": "predict_output"}
_DATASET_KEYWORDS = ("group", "positive", "features", "ignore", "numeric", "categorical", "exact")


def infer(
    data: object,
    target: str | None = None,
    *,
    formula: str | None = None,
    baseline: Mapping[str, object] | Iterable[str] | str | None = None,
    # Standard errors, intervals and tests
    robust: bool = False,
    group: str | None = None,
    weight: str | None = None,
    count: str | None = None,
    profile: bool = False,
    wald: bool = False,
    # Results
    margins: bool = False,
    crude: bool = False,
    output: FilePath | None = None,
    report: FilePath | None = None,
    predict: object = None,
    predict_output: FilePath | None = None,
    keep: ColumnNames | None = None,
    # Columns
    positive: Label | Iterable[Label] | None = None,
    features: ColumnNames | None = None,
    ignore: ColumnNames | None = None,
    numeric: ColumnNames | None = None,
    categorical: ColumnNames | None = None,
    exact: ColumnNames | None = None,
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
) -> InferenceResult:
    """Fit a logistic regression with no penalty, and return its coefficient table.

    Uses the rows that have a value in every column of the model. If two classes are separated, it
    warns and applies Firth's method.

    Parameters
    ----------
    data : path, glob, data frame or dict of columns
        The labelled table.
    target : str, optional
        The column that holds the labels. Give it or `formula`.
    formula : str, optional
        The model, such as "chd ~ age * famhist + bs(ldl, df=4)". It is never evaluated as Python:
        it may call only C, Q, I, bs, cr, ns, abs, exp, log, log1p, log2, log10 and sqrt.
    baseline : dict or list of "COLUMN=LEVEL", optional
        The reference level of a category, or the reference class of the target.
    robust : bool, default False
        Use HC0 sandwich standard errors and Wald tests.
    group : str, optional
        Cluster the standard errors on this column, and use Wald tests.
    weight : str, optional
        A column of sampling weights. Implies sandwich standard errors.
    count : str, optional
        A column of frequency weights: the number of observations that each row represents.
    profile : bool, default False
        Compute profile-likelihood intervals instead of Wald intervals.
    wald : bool, default False
        Compute Wald tests instead of likelihood-ratio tests, which refit once per term.
    margins : bool, default False
        Compute each column's average marginal effect on the probability.
    crude : bool, default False
        Count each level's rows and events, and compute its unadjusted odds ratio.
    output : path, optional
        Write the coefficient table here, in the format of the suffix.
    report : path, optional
        Write an HTML page with a forest plot and each spline here.
    predict : table, optional
        Compute these rows' probabilities and intervals, as the result's `predictions`.
    predict_output : path, optional
        Write those to this file instead.
    keep : str or list of str, optional
        Columns of `predict` to copy to `predict_output`.
    positive, features, ignore, numeric, categorical, exact : optional
        The event and the columns of the model, as in `fit`.
    no_header, sheet, encoding, separator, decimal, date_format, missing : optional
        How to read the table, as in `fit`.
    memory, scheduler : optional
        A memory budget such as "2GB", or the address of a Dask scheduler, as in `fit`.

    Returns
    -------
    InferenceResult

    Raises
    ------
    InputError
        If the table, the formula or an option cannot be used.

    Examples
    --------
    >>> table = {"dose": [0, 0, 1, 1], "cured": [0, 1, 0, 1], "n": [4, 1, 2, 3]}
    >>> result = oddsmith.infer(table, formula="cured ~ C(dose)", count="n", margins=True)
    >>> round(result["dose=1"].odds_ratio, 6), round(result.margins[0].effect, 6)
    (6.0, 0.4)
    """
    keywords = dict(locals())
    _validate_combination(keywords)
    input_paths = list(filter(is_path, (data, predict)))
    validate_output_paths([output, report, predict_output], input_paths)
    options = InferenceOptions(
        formula=None if formula is None else Formula(formula),
        robust=robust,
        profile=profile,
        wald=wald,
        has_counts=count is not None,
        baselines=parse_baselines(baseline),
    )
    dataset_options = DatasetOptions.from_keywords(
        target=options.formula.target if options.formula else target,
        weight=weight if count is None else count,
        **pop_keywords(keywords, [*_DATASET_KEYWORDS, *TableKeywords.__optional_keys__]),
    )
    with open_dataset(data, dataset_options) as dataset, single_blas_thread():
        prepared = InferenceData(dataset, options)
        summary, estimate = analyze_data(prepared)
        diagnostics: list[Diagnostic] = []
        if margins:
            summary.margins, diagnostics = compute_marginal_effects(prepared, estimate)
        if crude:
            summary.crude = compute_crude_estimates(prepared)
        kinds = {name: prepared.kinds[name] for name in prepared.design.columns}
        read_options = dataset.get_fitted_read_options(kinds)
    fitted = FittedRegression(prepared.design, estimate, prepared.class_names, kinds, read_options)
    result = InferenceResult(**structs.asdict(summary), _fitted=fitted, _input_paths=input_paths)

    # Predictions come first, so that an error in their rows leaves no other output behind.
    scale = TableKeywords(memory=memory, scheduler=scheduler)
    if predict_output:
        diagnostics += result._write_predictions(predict, predict_output, keep, scale)
    elif predict is not None:
        result.predictions, notes = result._predict(predict, scale)
        diagnostics += notes
    if output:
        diagnostics += result._write_table(output)
    result.diagnostics += diagnostics
    result.warnings += map(str, diagnostics)
    if report:
        result.report(report)
    warn(result.diagnostics[len(result.left_out) :])
    return result


def _validate_combination(keywords: dict[str, object]) -> None:
    given = {name for name, value in keywords.items() if value is not None and value is not False}
    if not given & {"target", "formula"}:
        raise InputError(t"Give {Parameter('target')} or {Parameter('formula')}.")
    for (first, second), reason in CONFLICTING_OPTIONS.items():
        if {first, second} <= given:
            raise InputError(t"Give {Parameter(first)} or {Parameter(second)}, not both: {reason}.")
    for name, prerequisite in PREREQUISITE_OPTIONS.items():
        if name in given and prerequisite not in given:
            raise InputError(t"{Parameter(name)} needs {Parameter(prerequisite)}.")
