"""The decorators that compile a kernel: cached on disk, GIL-free and NaN-preserving.

Three of numba's private names are used, as none has a public equivalent: `Dispatcher._cache`
installs a cache, `Cache._load_overload` loads without importing the compiler, and the `_nrt`
option turns off reference counting. tests/kernels/test_jit.py checks each.
"""

import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from oddsmith import progress

type Decorator = Callable[[Callable[..., Any]], Any]
_njit: Callable[..., Decorator] = numba.njit  # Its own annotations lack the options used here.


@cache
def _hash_sources(module_name: str) -> bytes:
    """Hash a module's source and, recursively, that of the kernel modules that it imports."""
    source = Path(str(sys.modules[module_name].__file__)).read_text(encoding="utf-8")
    imported = re.findall(rf"^from ({__package__}\.\w+) import", source, re.MULTILINE)
    return sha256(source.encode() + b"".join(map(_hash_sources, imported))).digest()


class _KernelCache(FunctionCache):
    """numba's disk cache, invalidated by edits to callees too. Any failure is a cache miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.module_name = function.__module__

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            compiled = self._load_overload((signature, _hash_sources(self.module_name)), context)
        except Exception:  # Unpickling a damaged file can raise any type.
            return self._discard_index()
        if compiled and compiled.signature.args != tuple(signature):
            return self._discard_index()  # Two processes saved overloads under one file name.
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload((signature, _hash_sources(self.module_name)), compiled)
        except Exception:  # The index is written first, so it may now name a stale data file.
            self._discard_index()

    def _discard_index(self) -> None:
        with suppress(OSError):
            self.flush()


def _make_decorator(*fastmath_flags: str, **options: bool) -> Decorator:
    jit = _njit(nogil=True, error_model="numpy", fastmath=set(fastmath_flags), **options)

    def decorate(function: Callable[..., Any]) -> Any:
        kernel: Any = jit(function)
        with suppress(RuntimeError):  # No cache directory is writable: compile in each process.
            kernel._cache = _KernelCache(function)
        return kernel

    return decorate


jit_ordered = _make_decorator("contract")
"""Floating-point operations run in source order."""

jit_reassociating = _make_decorator("contract", "reassoc")
"""Sums may be reassociated, so that reductions vectorize."""

jit_nonallocating = _make_decorator("contract", _nrt=False, no_cfunc_wrapper=True)
"""Ordered, and cannot allocate, so that threads slice arrays without atomic reference counts."""

jit_inline = _njit(
    error_model="numpy",
    fastmath={"contract"},
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    _nrt=False,
)
"""Inlined into other kernels; not callable from Python."""


class _CompilationListener(event.Listener):
    """Shows a progress task during compilation. numba holds one lock, so the events nest."""

    def __init__(self) -> None:
        self.stacks: list[ExitStack] = []

    def on_start(self, compilation: event.Event) -> None:
        stack = ExitStack()
        module_name = compilation.data["dispatcher"].py_func.__module__
        if not self.stacks and str(module_name).startswith(__package__):
            stack.enter_context(progress.track_task("Compiling for this machine (first run only)"))
        self.stacks.append(stack)

    def on_end(self, compilation: event.Event) -> None:
        self.stacks.pop().close()


event.register("numba:compile", _CompilationListener())
