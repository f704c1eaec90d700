"""exp and log1p without branches or library calls, so that loops over them vectorize."""

import math
from typing import Any

import numpy as np

from oddsmith.kernels.jit import jit_inline

# Cody-Waite range reduction: the high part of ln 2 has 24 bits, so its multiples are exact.
_LN2_HIGH = float(np.float32(math.log(2)))
_LN2_LOW = -1.904654299957768e-09
_LOG2_E = 1 / math.log(2)
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_ROUNDING_SHIFT = 1.5 * 2**_MANTISSA_BITS  # Adding it leaves the nearest integer in the low bits.
_MIN_EXP_ARGUMENT = -708.0
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_FLOAT32_MANTISSA_BITS, _FLOAT32_EXPONENT_BIAS = 23, 127
_FLOAT32_LOG2_E, _FLOAT32_HALF = np.float32(_LOG2_E), np.float32(0.5)
_FLOAT32_LN2 = np.float32(_LN2_HIGH)
_FLOAT32_EXP_SERIES = tuple(map(np.float32, _EXP_SERIES[-8:]))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))


@jit_inline
def _evaluate_polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule, with the highest power first."""
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


@jit_inline
def exp(x: float) -> float:
    """Return e^x for x up to 709, and zero below -708."""
    rounded = x * _LOG2_E + _ROUNDING_SHIFT
    exponent = rounded - _ROUNDING_SHIFT
    reduced = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    scale_bits = (np.float64(rounded).view(np.int64) + _EXPONENT_BIAS) << _MANTISSA_BITS
    value = _evaluate_polynomial(_EXP_SERIES, reduced) * np.int64(scale_bits).view(np.float64)
    return 0.0 if x < _MIN_EXP_ARGUMENT else value


@jit_inline
def exp_float32(x: Any) -> Any:
    """Return e^x for a float32 x between -87 and 0, to about a unit in the last place of x."""
    exponent = np.floor(x * _FLOAT32_LOG2_E + _FLOAT32_HALF)
    scale_bits = (np.int32(exponent) + _FLOAT32_EXPONENT_BIAS) << _FLOAT32_MANTISSA_BITS
    value = _evaluate_polynomial(_FLOAT32_EXP_SERIES, x - exponent * _FLOAT32_LN2)
    return value * np.int32(scale_bits).view(np.float32)


@jit_inline
def log1p(x: float) -> float:
    """Return log(1 + x) for finite x >= 0."""
    bits = np.float64(1.0 + x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    reduced = x if exponent == 0 else mantissa - 1.0
    ratio = reduced / (2.0 + reduced)
    series = _evaluate_polynomial(_ATANH_SERIES, ratio * ratio)
    return ratio * series + np.int32(exponent) * (_LN2_HIGH + _LN2_LOW)
