"""The one home of Numba's options and of the disk cache.

`kernel` marks a function that Python calls, and `helper` or `inlined` one that kernels call. None
allocates: callers hand in every array, so no reference is counted in a hot loop. With
`NUMBA_DISABLE_JIT=1` all are plain Python.
"""

import contextlib
import gc
import hashlib
import pickle
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, serialize

from fasttree._pipeline import Compiler, make_callable, with_long_loops

Function = TypeVar("Function", bound=Callable[..., Any])

KERNEL_PACKAGES = ("data", "growth", "tree")
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _digest_sources() -> str:
    """Fingerprint every file whose code or constants can end up inside a kernel."""
    here = Path(__file__)
    paths = [path for name in KERNEL_PACKAGES for path in here.with_name(name).rglob("*.py")]
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted([*here.parent.glob("_[a-z]*.py"), *paths]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


_SOURCES = _digest_sources()


class _CacheFiles:
    """A kernel's machine code, one file a signature.

    Numba's own store watches only the kernel's file, so it serves stale code after a helper
    changes, and it numbers files through a shared index, which racing processes can mismatch.
    Here a file's name says all that its content depends on, and the file appears atomically.
    """

    def __init__(self, folder: str, stem: str) -> None:
        self.folder, self.stem = Path(folder), stem

    def _path(self, key: Any) -> Path:
        signature = hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:16]
        return self.folder / f"{self.stem}.{_SOURCES}.{signature}.nbc"

    def load(self, key: Any) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: Any, code: Any) -> None:
        draft = self.folder / f"{uuid.uuid4().hex}.tmp"
        with contextlib.suppress(OSError):  # a full disk costs a compilation, not the fit
            draft.write_bytes(serialize.dumps(code))
            draft.replace(self._path(key))
            for path in self.folder.glob(f"{self.stem}.*.nbc"):
                if _SOURCES not in path.name:
                    path.unlink()


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes millions of objects, and walking them again and again costs a second."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def kernel(function: Function) -> Function:
    """Compile `function` on first use, without the GIL, and keep the result on disk."""
    compiled = numba.njit(nogil=True, pipeline_class=Compiler, **_OPTIONS)(function)
    if compiled is function:  # the JIT is off
        return function
    compiled.compile = _collector_paused()(compiled.compile)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        cache = caching.FunctionCache(function)
        stem = f"{function.__module__}.{function.__name__}"
        cache._cache_file = _CacheFiles(cache.cache_path, stem)
        compiled._cache = cache
    return compiled


def helper(function: Function) -> Function:
    """Make `function` callable from kernels. Arguments are positional."""
    make_callable(function, _OPTIONS, False)
    return function


def inlined(function: Function) -> Function:
    """Make a `helper` that is always compiled into its caller: for the body of a hot loop."""
    make_callable(function, _OPTIONS, True)
    return function


def unrolled(function: Function) -> Function:
    """Let LLVM unroll loops of unknown length. Elsewhere they are short, and it only adds code."""
    with_long_loops.add(function)
    return function


def record(**fields: str) -> np.dtype:
    """Return a structured dtype whose fields read as attributes, with or without the JIT."""
    return np.dtype((np.record, list(fields.items())))


def readonly(array: np.ndarray) -> np.ndarray:
    """Return a read-only view, so that writable and read-only inputs share one compilation."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view
