"""The solver's status codes as errors and warnings."""

from collections.abc import Iterable
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from oddsmith.diagnostics import Diagnostic, warn
from oddsmith.errors import InputError, OddsmithWarning
from oddsmith.solver import SolverOptions, SolverResult, SolverStatus


class NoOptimumWarning(OddsmithWarning, ConvergenceWarning):
    """The solver stopped before reaching the optimum, or no optimum exists."""


_ERROR_MESSAGES = {
    SolverStatus.NOT_FINITE: "X contains NaN or infinity in {}. Impute the missing values, or "
    "use oddsmith.fit, which handles them.",
    SolverStatus.OUT_OF_RANGE: "X has values too large or too small to square in {}. Rescale it.",
}


def make_column_error(status: SolverStatus, feature_names: Any, index: int | None) -> InputError:
    name = None if feature_names is None or index is None else feature_names[index]
    column = f"column {name!r}" if isinstance(name, str) else f"column {index}"
    return InputError(_ERROR_MESSAGES[status].format("some column" if index is None else column))


def validate_result(result: SolverResult, feature_names: Any) -> SolverResult:
    """Return `result`, or raise InputError if the solver found invalid values in X."""
    if result.status in _ERROR_MESSAGES:
        raise make_column_error(result.status, feature_names, result.column)
    return result


def warn_if_not_converged(results: Iterable[SolverResult], options: SolverOptions) -> None:
    """Warn once for each distinct status."""
    for status, result in {result.status: result for result in results}.items():
        match status:
            case SolverStatus.SEPARATED:
                diagnostic = Diagnostic("estimator_separation")
            case SolverStatus.MAX_ITER_REACHED:
                diagnostic = Diagnostic("max_iter_reached", values={"max_iter": options.max_iter})
            case SolverStatus.STALLED:
                values = {"tol": options.tol, "n_iter": result.iteration_count}
                diagnostic = Diagnostic("line_search_stalled", values=values)
            case _:
                continue
        warn([diagnostic], NoOptimumWarning)
