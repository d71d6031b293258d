"""The one way that inner loops are compiled."""

import functools
import logging
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.types.containers import Tuple, UniTuple

from panoloc.compiled.cache import Cache
from panoloc.compiled.linking import optimising_once

_OPTIONS = {
    "nopython": True,
    # Enough freedom to vectorise sums, while infinities and NaNs keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def compiled[Function: Callable[..., Any]](function: Function, *, nogil: bool = True) -> Function:
    """Compile with Numba at first use, keep the result on disk, and run without the GIL."""
    return function if numba.config.DISABLE_JIT else cast(Function, Kernel(function, nogil))


def compiled_brief[Function: Callable[..., Any]](function: Function) -> Function:
    """For a few microseconds' work, which is less than it costs to hand the GIL over and back."""
    return compiled(function, nogil=False)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A compiled function. Other kernels call a twin of it, which Python can't call."""

    def __init__(self, function: Callable[..., Any], nogil: bool) -> None:
        options = _OPTIONS | {"nogil": nogil}
        self._twin = numba.jit(function, no_cpython_wrapper=True, **_OPTIONS)
        super().__init__(function, targetoptions=options)
        self.typingctx._remove_global(self)  # So that Numba asks `_numba_type_` instead.
        self._cache = Cache(function, options)
        self._aliases: set[tuple[Any, ...]] = set()

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._twin)

    def compile(self, given: tuple[Any, ...]) -> Any:
        """Read-only arrays share the code for writable ones, where Numba would compile twice."""
        signature = tuple(map(_writable, given))
        with global_compiler_lock:
            with optimising_once(self.targetctx):
                entry = super().compile(signature)
            if given != signature and given not in self._aliases:
                self._aliases.add(given)
                self._insert([kind._code for kind in given], entry, False)
        return entry


def _writable(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return kind.copy(readonly=False)
    if isinstance(kind, Tuple | UniTuple):
        return Tuple.from_types([_writable(part) for part in kind])
    return kind


@functools.cache
def _announce() -> None:
    logging.getLogger(__name__).warning("Compiling for this computer; later runs skip this.")


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if isinstance(started.data["dispatcher"], Kernel):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
