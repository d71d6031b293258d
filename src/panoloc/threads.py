"""Keeps OpenBLAS and OpenCV from sharing out our small jobs.

Their threads spin while they wait for each other, so on a busy computer a query would take several
times the processor time. Each library has one setting for the whole process. It is lowered only
while panoloc works, and put back when the last of its threads has done.
"""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any

import cv2
import threadpoolctl

type _Setting = tuple[Callable[[], int], Callable[[int], None]]


class _OneThread(contextlib.ContextDecorator):
    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._lowered: list[tuple[Callable[[int], None], int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._lowered = [(put, count) for get, put in _settings() if (count := get()) > 1]
                for put, _ in self._lowered:
                    put(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                for put, count in self._lowered:
                    put(count)


#: A context manager and a decorator. Any number of threads may be inside it, to any depth.
one_thread = _OneThread()


@functools.cache
def _settings() -> list[_Setting]:
    """OpenBLAS as NumPy's and SciPy's wheels have it. Other builds have a setting per thread."""
    found = threadpoolctl.ThreadpoolController().select(internal_api="openblas").lib_controllers
    return [(cv2.getNumThreads, cv2.setNumThreads)] + [
        (blas.get_num_threads, functools.partial(_set_blas, blas))
        for blas in found
        if blas.threading_layer == "pthreads"
    ]


def _set_blas(blas: Any, count: int) -> None:
    blas.set_num_threads(count)
    blas.clear_controlling_thread()  # Or no other thread could put the setting back.
