"""The one way that inner loops are compiled."""

import functools
import logging
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

# Enough freedom to vectorise sums, while infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def compiled[Function: Callable[..., Any]](function: Function, *, nogil: bool = True) -> Function:
    """Compile with Numba at first use, keep the result on disk, and run without the GIL."""
    jit = numba.njit(cache=True, nogil=nogil, fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, jit(function))


def compiled_brief[Function: Callable[..., Any]](function: Function) -> Function:
    """For a few microseconds' work, which is less than it costs to hand the GIL over and back."""
    return compiled(function, nogil=False)


@functools.cache
def _announce() -> None:
    logging.getLogger(__name__).warning("Compiling for this computer; this happens once.")


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("panoloc."):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
