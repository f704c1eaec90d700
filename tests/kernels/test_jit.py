import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numba.core.errors import NumbaError

from oddsmith.blocks import Matrix
from oddsmith.kernels.jit import jit_nonallocating
from oddsmith.kernels.prediction import write_logits
from oddsmith.solver import compute_logits

LOGITS_SCRIPT = """
import contextlib, sys, numpy as np
from oddsmith import progress
progress.display = lambda description, total: print(description) or contextlib.nullcontext()
from oddsmith.blocks import Matrix
from oddsmith.solver import compute_logits
X = np.arange(330.0).reshape(30, 11)
for matrix in Matrix(X), Matrix(np.asfortranarray(X)):
    assert (compute_logits(matrix, np.ones((12, 5))).T == X.sum(axis=1) + 1).all()
print("Imported the compiler" * ("numba.np.linalg" in sys.modules), end="")
"""

# Each kernel is defined twice, so that the second call can only be served by the disk cache.
CACHE_SCRIPT = """
import os, pathlib, resource, shutil, signal
from oddsmith.kernels.jit import jit_ordered

def increment(x):
    return x + 1

def is_cache_hit():
    kernel = jit_ordered(increment)
    assert kernel(1) == 2
    return bool(kernel.stats.cache_hits)

directory = pathlib.Path(os.environ["NUMBA_CACHE_DIR"])
assert (is_cache_hit(), is_cache_hit()) == (False, True)
for pattern in "*.nbi", "*.nbc":
    for damage in lambda b: b"", lambda b: b[: len(b) // 2], lambda b: bytes(len(b)):
        (path,) = directory.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert (is_cache_hit(), is_cache_hit()) == (False, True)

(path,) = directory.rglob("*.nbc")
jit_ordered(increment)(1.5)
(other_overload,) = set(directory.rglob("*.nbc")) - {path}
other_overload.replace(path)
assert (is_cache_hit(), is_cache_hit()) == (False, True)

# Writes fail as on a full disk: first the data file's, then the index's too.
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for max_bytes in 2000, 0:
    shutil.rmtree(directory)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
    assert (is_cache_hit(), is_cache_hit()) == (False, False)
"""


def run_python(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    return subprocess.check_output(
        [sys.executable, *arguments], env=inherited | variables, text=True
    )


def test_compilation_is_reported_once_and_cached_on_generic_cpu(tmp_path):
    variables = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic"}
    first_output = run_python("-c", LOGITS_SCRIPT, **variables)
    assert first_output.count("Compiling") == first_output.count("Imported the compiler") == 1
    assert run_python("-c", LOGITS_SCRIPT, **variables) == ""


def test_kernels_run_without_cache_directory():
    # This locator serves only zipped packages, so it finds no directory, as on a read-only system.
    output = run_python("-c", LOGITS_SCRIPT, NUMBA_CACHE_LOCATOR_CLASSES="ZipCacheLocator")
    assert "Compiling" in output


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_damaged_or_unwritable_cache_recompiles(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(CACHE_SCRIPT)
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert run_python(script, **variables) == ""


def test_nonallocating_kernel_rejects_allocation():
    with pytest.raises(NumbaError, match="NRT"):
        jit_nonallocating(lambda: np.empty(3))()


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, sp.csr_array, lambda X: np.broadcast_to(X, X.shape)]
)
def test_one_signature_serves_every_layout(convert):
    X = np.ones((5, 3))
    compute_logits(Matrix.from_array(X), np.ones((4, 1)))
    signature_count = len(write_logits.signatures)
    compute_logits(Matrix.from_array(convert(X)), np.ones((4, 3)))
    assert len(write_logits.signatures) == signature_count
