import numpy as np
import pytest

from oddsmith import OddsmithWarning, infer


def get_columns(result, *names):
    """Return columns of the coefficient table as the rows of an array."""
    return np.array([result.table[name] for name in names or ("coef", "se", "low", "high")])


def approx_array(expected, rel=1e-7):
    return pytest.approx(np.asarray(expected), rel=rel, abs=1e-300)


def infer_with_warning(code, *arguments, **options):
    """Return the result of `infer`, and the values of its first warning, which must have `code`."""
    with pytest.warns(OddsmithWarning) as caught:
        result = infer(*arguments, **options)
    diagnostic = caught.pop(OddsmithWarning).message.args[0]
    assert diagnostic.code == code
    return result, diagnostic.values
