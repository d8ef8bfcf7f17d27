"""The decorators that compile kernels, with a disk cache that is never stale and never required.

numba's own cache misses a change to a function called from another file, and fails on a read-only install. Here a
module's kernels are cached under a digest of its source and of every project module that it imports, in the first
writable of `$HACASDM_CACHE` and the user's cache folder. Without either, or on a full disk, they are compiled at each
start.

There is no fast maths. With it, a kernel rounds differently in the process that compiled it and in one that loads it.
"""

import contextlib
import functools
import hashlib
import importlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any
"""One element of a structured array."""
Array = Any
"""A numpy array, as a kernel sees it."""

_PROJECT_IMPORT = re.compile(r"^from (hacasdm_[\w.]+) import (\w+)?", re.MULTILINE)


def record(*fields: tuple) -> np.dtype:
    """A structured type of fixed size, so that one drone's state and a thousand's are both one flat array."""
    return np.dtype(list(fields), align=True)


def kernel(function: Function) -> Function:
    """Compile a function that cannot allocate: with numba's memory manager off, an attempt fails to compile."""
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A small `kernel` that is pasted into its callers, so that their loops can be vectorised."""
    return _compile(function, _nrt=False, forceinline=True)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that may make arrays or draw random numbers. Not for the onboard tick."""
    return _compile(function)


def bound(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """A kernel's machine code for arguments like `examples`, which skips numba's dispatch on each call.

    Numbers are converted, but arrays are not checked: pass only arrays of the examples' types.
    """
    return cast(Callable[..., Any], compiled.compile(tuple(map(numba.typeof, examples))))


class _OptionalCache(FunctionCache):
    """On a full disk the kernel is simply not kept."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(sig, data)


def _compile(function: Function, **options: Any) -> Function:
    compiled: Any = numba.njit(error_model="numpy", nogil=True, **options)(function)
    if root := _cache_root():
        users_setting = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        numba.config.CACHE_DIR = folder = str(root / _digest(function.__module__))  # type: ignore[attr-defined]
        try:
            with contextlib.suppress(RuntimeError):  # there is no room for a folder anywhere
                cache = _OptionalCache(function)
                if cache.cache_path.startswith(folder):  # anywhere else that numba turned to could go stale
                    compiled._cache = cache
        finally:
            numba.config.CACHE_DIR = users_setting  # type: ignore[attr-defined]
    return cast(Function, compiled)


@functools.cache
def _cache_root() -> Path | None:
    users_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    for folder in (Path(os.environ.get("HACASDM_CACHE", "")), users_cache / "hacasdm"):
        if folder.is_absolute():
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError:
                continue
            if os.access(folder, os.W_OK):
                return folder
    return None


@functools.cache
def _digest(module: str) -> str:
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name] = Path(str(importlib.import_module(name).__file__)).read_text(encoding="utf-8")
            for parent, member in _PROJECT_IMPORT.findall(sources[name]):
                waiting.append(f"{parent}.{member}" if f"{parent}.{member}" in sys.modules else parent)
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]
