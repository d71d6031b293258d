"""What matching needs of a view."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from panoloc.appearance.correlation import harmonics
from panoloc.appearance.edges import Channels, edge_channels, less_surroundings
from panoloc.appearance.strips import Strips, Window
from panoloc.registration import keypoints
from panoloc.registration.alignment import bordered
from panoloc.registration.keypoints import Codes, Keypoints
from panoloc.registration.landmarks import EDGES, Landmarks, detect
from panoloc.registration.levelling import UP, Direction
from panoloc.registration.matches import Floats
from panoloc.view import Raster, View, pixel_at

#: The most landmarks at each level of an ordinary view, and of a detailed one.
MOST, MOST_DETAILED = (200, 40), (450, 230, 120)
_CYCLES = 24  # A turn is found from what repeats up to so many times round the circle.


class Features:
    """Each part is worked out at first use.

    Args:
        search: The raster on which patches are searched, if the view is more detailed than that.
        zenith: Up in the view, which is level to within a few degrees.
        sparse: Its neighbours lie too far for the patch search, so it is matched by codes.
        guesses_focal: It is a photo, and nothing told how wide it sees.
        detailed: Find landmarks for matching by codes, as a fine panorama does in any case.
        landmarks, codes, channels: Those of the view, where they are at hand.
    """

    def __init__(
        self,
        view: View,
        search: Raster | None = None,
        *,
        zenith: Direction = UP,
        sparse: bool = False,
        guesses_focal: bool = False,
        detailed: bool = False,
        landmarks: Landmarks | None = None,
        codes: Codes | None = None,
        channels: Channels | None = None,
    ) -> None:
        self.view, self.search = view, search or view.raster
        self.zenith = zenith
        self.is_detailed = detailed or (view.wraps and view.image.shape[1] > self.search.shape[1])
        self.is_sparse, self.guesses_focal = sparse, guesses_focal
        given = {"landmarks": landmarks, "codes": codes, "channels": channels}
        vars(self).update({name: part for name, part in given.items() if part is not None})
        self._strips: dict[Window, Strips] = {}
        self._images: dict[int, Floats] = {}

    @cached_property
    def pyramid(self) -> list[View]:
        levels = [self.view]
        for _ in (MOST_DETAILED if self.is_detailed else MOST)[1:]:
            levels.append(levels[-1].resampled(levels[-1].raster.scaled(0.5)))
        return levels

    @cached_property
    def landmarks(self) -> Landmarks:
        if self.is_detailed:  # From far away, only a corner can be found again.
            return detect(self.pyramid, MOST_DETAILED, edges=0)
        return detect(self.pyramid, MOST, EDGES)

    @cached_property
    def codes(self) -> Codes:
        return keypoints.describe(self.pyramid, self.landmarks)

    @cached_property
    def keypoints(self) -> Keypoints:
        return Keypoints.of(self.landmarks, self.codes, self.zenith)

    @cached_property
    def coarse(self) -> View:
        """The view as the patch search takes it."""
        return self.view.resampled(self.search)

    @cached_property
    def coarse_pixels(self) -> tuple[Floats, Floats]:
        """The column and row of each landmark in that."""
        columns, rows = pixel_at(self.search.axes, *self.landmarks.rays)
        return columns, rows

    @cached_property
    def channels(self) -> Channels:
        channels = edge_channels(self.coarse)
        return channels if self.view.wraps else less_surroundings(channels)

    @cached_property
    def patches(self) -> Channels:
        """Cells are smooth, so a patch needs only every second row and column of them."""
        if "channels" in vars(self) or not self.view.wraps:
            return np.ascontiguousarray(self.channels[:, ::2, ::2])
        return np.ascontiguousarray(edge_channels(self.coarse, every=2)[..., ::2])

    @cached_property
    def spectrum(self) -> NDArray[np.complex64]:
        """Round a panorama; or across a forward view, followed by as much of nothing."""
        rows = self.patches.reshape(-1, 2, self.patches.shape[2]).sum(axis=1)
        if not self.view.wraps:
            rows = np.hstack([rows, np.zeros_like(rows)])
        return harmonics(rows, _CYCLES)

    def strips(self, window: Window) -> Strips:
        if window not in self._strips:
            self._strips[window] = Strips.of(self.channels, self.view.wraps, window)
        return self._strips[window]

    def level(self, level: int) -> tuple[Floats, Raster]:
        """One level of the pyramid, as alignment takes it."""
        view = self.pyramid[level] if level else self.view
        if level not in self._images:
            self._images[level] = bordered(view)
        return self._images[level], view.raster
