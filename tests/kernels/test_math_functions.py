import numpy as np
from numba import njit
from numpy.testing import assert_allclose

from oddsmith.kernels.math_functions import exp, exp_float32, log1p


@njit
def apply_in_place(function, values):
    for i in range(len(values)):
        values[i] = function(values[i])
    return values


def test_exp_matches_numpy_to_rounding_error():
    x = np.concatenate([np.linspace(-708, 709, 100_001), np.geomspace(-1e-300, -1, 1000)])
    assert_allclose(apply_in_place(exp, x.copy()), np.exp(x), rtol=5e-16)


def test_exp_float32_error_is_within_that_of_its_argument():
    x = np.linspace(-87, 0, 100_001, dtype=np.float32)
    errors = apply_in_place(exp_float32, x.copy()) / np.exp(x.astype(float)) - 1
    assert np.all(np.abs(errors) <= np.finfo(np.float32).eps * (1 - x))


def test_log1p_matches_numpy_to_rounding_error():
    x = np.concatenate([np.linspace(0, 5, 100_001), np.geomspace(1e-300, 1e300, 10_000)])
    assert_allclose(apply_in_place(log1p, x.copy()), np.log1p(x), rtol=8e-16)
