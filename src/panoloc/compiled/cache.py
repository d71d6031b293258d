"""Compiled kernels on disk.

Numba's own cache needs a writable folder even to read from it, fails on a file that a power cut
has emptied, and misses a change to a constant or a kernel in another file.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

log = logging.getLogger(__name__)

_DIGEST_BYTES = hashlib.sha256().digest_size
_FORMAT = 1  # Raise this when `linking.py` changes, so that everything is compiled again.


def folders() -> list[Path]:
    """Kernels are looked for in each, and kept in the first that can be written."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "panoloc")]
    installed = Path(__file__).parent / "__pycache__"
    try:
        return [
            installed,
            Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "panoloc"),
        ]
    except RuntimeError:  # A service's user may have no home.
        return [installed]


class Cache(NullCache):  # type: ignore[misc]
    """A file for each signature, which begins with its checksum. Any other file is ignored."""

    #: How many kernels this process has failed to keep.
    unsaved = 0

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._name(signature, context.codegen())
        for folder in folders():
            with contextlib.suppress(OSError):
                stored = (folder / name).read_bytes()
                digest, data = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
                if digest == hashlib.sha256(data).digest():
                    return CompileResult._rebuild(context, *pickle.loads(data))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses in this process.
            return
        name = self._name(signature, result.codegen)
        data = dumps(result._reduce())
        if not any(_write(at / name, hashlib.sha256(data).digest() + data) for at in folders()):
            if not Cache.unsaved:
                log.warning(
                    "No folder can be written, so every start compiles again. Run `panoloc "
                    "compile` as the user who installed panoloc, or set NUMBA_CACHE_DIR."
                )
            Cache.unsaved += 1

    def _name(self, signature: Any, codegen: Any) -> str:
        tools = _FORMAT, sys.implementation.cache_tag, numba.__version__, np.__version__
        settings = self._options, int(numba.config.OPT), numba.config.BOUNDSCHECK
        key = tools, codegen.magic_tuple(), _text(settings), signature, _source(self._function)
        return (
            f"{self._function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.nbc"
        )


def _write(path: Path, data: bytes) -> bool:
    """Whole or not at all, as other processes may be reading."""
    partial = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()
        return False
    return True


@functools.cache
def _source(function: Any) -> str:
    """A digest of a function's code, and of every constant and kernel that it names."""
    names = list(_names(function.__code__))
    named = {name: function.__globals__.get(name) for name in names if name != function.__name__}
    for module in [value for value in named.values() if isinstance(value, ModuleType)]:
        if module.__name__.startswith("panoloc."):
            named |= {f"{module.__name__}.{name}": vars(module).get(name) for name in names}
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = function.__module__, function.__code__, function.__defaults__, cells, named
    return hashlib.sha256(_text(parts).encode()).hexdigest()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _text(value: Any) -> str:
    """The same in every process, which `repr` is not."""
    match value:
        case CodeType():
            return _text((value.co_code, value.co_consts, value.co_names, value.co_argcount))
        case np.ndarray():
            return _text((str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()))
        case dict():
            return _text(list(value.items()))
        case set() | frozenset():
            return repr(sorted(map(_text, value)))
        case tuple() | list():
            return f"({','.join(map(_text, value))})"
        case int() | float() | complex() | str() | bytes() | np.generic():
            return repr(value)
    if isinstance(value, numba.core.dispatcher.Dispatcher):
        return _source(value.py_func)
    return str(getattr(value, "__name__", type(value).__name__))
