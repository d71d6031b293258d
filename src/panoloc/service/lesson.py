"""A pass that is being taught."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.mapping import Mapper
from panoloc.navigation.rehearsal import made_up_scene
from panoloc.registration.levelling import find_zenith
from panoloc.service.settings import Settings
from panoloc.view import PANORAMA_SHAPE, Extent, View


def rehearse_teaching() -> None:
    """Compile levelling now, or a first pass would lose frames. Recording needs no other kernel."""
    image = np.resize(made_up_scene(), PANORAMA_SHAPE)
    find_zenith(View(image, np.ones(PANORAMA_SHAPE, bool), Extent(0.5, -0.5)))


class Lesson:
    """Recorded, and then saved.

    Attributes:
        is_over: Saving has ended.
        failure: Why it could not be saved.
    """

    def __init__(self, path: Path, settings: Settings) -> None:
        self._mapper = Mapper(
            path,
            append=True,
            camera=settings.camera or "auto",
            forward=settings.forward,
            mirrored=settings.mirrored,
            camera_height=settings.camera_height,
        )
        self._last: Frame | None = None  # Held back, since it may yet be labelled.
        self._saver: threading.Thread | None = None
        self.is_over = False
        self.failure: Exception | None = None

    @property
    def is_recording(self) -> bool:
        return self._saver is None

    def add(self, frame: Frame) -> None:
        last, self._last = self._last, frame
        if last:
            self._mapper.add(last)

    def label(self, name: str) -> None:
        if self._last is None:
            raise SourceError("no image has come since teaching began; check the camera")
        self._last = replace(self._last, label=name)

    def save(self, then: Callable[[], None]) -> None:
        """On a thread of its own, since it may take minutes."""
        self._saver = threading.Thread(target=self._save, args=[then])
        self._saver.start()

    def wait(self) -> None:
        if self._saver:
            self._saver.join()

    def _save(self, then: Callable[[], None]) -> None:
        try:
            with self._mapper:
                if self._last:
                    self._mapper.add(self._last)
        except Exception as error:
            self.failure = error
        finally:
            self.is_over = True
            then()
