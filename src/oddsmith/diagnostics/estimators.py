"""Messages of the scikit-learn estimators."""

from oddsmith.diagnostics.diagnostic import register_message


@register_message
def describe_estimator_separation() -> str:
    return (
        "The classes are completely or quasi-completely separated, so the unpenalised "
        "coefficients diverge and their magnitudes are arbitrary. Use a finite C."
    )


@register_message
def describe_max_iter_reached(max_iter: int) -> str:
    return f"The solver did not converge within max_iter={max_iter} iterations. Raise max_iter."


@register_message
def describe_line_search_stalled(tol: float, n_iter: int) -> str:
    return (
        f"The solver did not converge: the line search found no descent step before reaching "
        f"tol={tol} (n_iter={n_iter}). X may have nearly collinear columns, or sample_weight too "
        "wide a range."
    )


@register_message
def describe_y_resembles_regression_target(class_count: int, row_count: int) -> str:
    return f"y has {class_count:,} classes in {row_count:,} rows, and may be a regression target."
