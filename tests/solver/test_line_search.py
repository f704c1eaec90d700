from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from oddsmith.solver.line_search import run_line_search


@pytest.mark.parametrize("wall", [0.25, 0.4, 0.55, 0.7])
def test_search_reaches_a_steep_wall_in_few_trials(wall):
    """The objective falls with slope -1 up to `wall`, and then rises with slope 1,000."""
    lengths = []

    def evaluate(coef, hessian=None, with_hessian=False):
        lengths.append(length := coef.item())
        value = 100 - length + np.logaddexp(0, 1000 * (length - wall))
        gradient = 1000 * expit(1000 * (length - wall)) - 1
        return SimpleNamespace(coef=coef, value=value, gradient=gradient, hessian=hessian)

    objective = SimpleNamespace(
        loss=SimpleNamespace(
            is_float32=False,
            pass_count=2,
            backtrack_count=0,
            summary=SimpleNamespace(class_weights=None),
        ),
        evaluate=evaluate,
        is_feasible=lambda coef: True,
        compute_derivative=lambda iterate, step: iterate.gradient,
    )
    result = run_line_search(objective, evaluate(np.zeros(1)), np.ones(1), -1.0, False)
    assert result.coef.item() == pytest.approx(wall, abs=0.02)
    assert len(lengths) <= 10
