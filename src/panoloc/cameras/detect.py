"""Tell cameras apart by their frames. Where the evidence is thin, stop and name the flag."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from panoloc.cameras.bending import BENT, straightening_gain
from panoloc.cameras.circles import Circle
from panoloc.cameras.dual_fisheye import light_from_above, twin_lenses, twin_rims
from panoloc.cameras.images import Array, grey, shrunk, size_of
from panoloc.cameras.projection import Projection
from panoloc.cameras.rings import SURE, UPRIGHT, Ring, scaled_lens, uprightness, usual_lens
from panoloc.cameras.seams import BROKEN, JOINED, has_poles, is_cut, seam_break
from panoloc.errors import CameraError
from panoloc.phrases import option
from panoloc.pixels import Size

log = logging.getLogger(__name__)

SAMPLE_SIDE = 960  # Pixels. Larger frames are shrunk to this before they are judged.
BLANK = 2.0  # The standard deviation, in grey levels, of a frame that shows nothing.
CLEAR_LIGHT = 5.0  # Grey levels that tell a ceiling from a floor.
# Widths over heights.
ONLY_PANORAMAS = 6.0  # No other camera is this wide.
MOSTLY_PANORAMAS = 4.0  # A phone's sweep can be.
SPHERE = (1.7, 2.1)  # A whole sphere is 2; video of one is often squeezed to 16:9.
ORDINARY = 1.9  # A forward camera is nearly always narrower.


class Samples:
    """A few frames of one camera, grey and small, and what they show."""

    def __init__(self, images: Sequence[Array], size: Size) -> None:
        self.size = size
        self.aspect = size[0] / size[1]
        self._images = [image for image in images if size_of(image) == size]

    @cached_property
    def frames(self) -> list[Array]:
        """Without the blank ones, unless all are."""
        frames = [shrunk(grey(image), SAMPLE_SIDE) for image in self._images]
        return [frame for frame in frames if frame.std() > BLANK] or frames

    @property
    def blank(self) -> bool:
        return bool(self.frames[0].std() <= BLANK or min(self.frames[0].shape) < 8)

    @property
    def scale(self) -> float:
        return float(self.size[0] / self.frames[0].shape[1])

    @cached_property
    def ring(self) -> Ring:
        return Ring(self.frames)

    def detect(self) -> Projection:
        if self.aspect >= MOSTLY_PANORAMAS and is_cut(self.frames):
            log.warning(
                "The strip's ends don't join, so it is taken as a forward view. Pass %s if it "
                "goes all round, or else a camera file with its `covers_deg`.",
                option("camera", "panorama"),
            )
            return Projection.flat("forward", self.size)
        if self.aspect >= ONLY_PANORAMAS:
            return Projection.flat("panorama", self.size)
        if self.blank and self.aspect < MOSTLY_PANORAMAS:
            raise _undecided("the images are blank or tiny", "panorama, mirror, forward or another")
        if SPHERE[0] <= self.aspect <= 2.4 and (rims := twin_rims(self.frames)):
            return self._dual(rims, guess=False)
        seam = seam_break(self.frames)
        joined = seam is not None and seam < JOINED and self.aspect >= SPHERE[0]
        rim = None if joined or self.aspect >= MOSTLY_PANORAMAS else self.ring.rim
        if rim and (kind := self._round_kind(rim)):
            return self._round(kind, rim)
        kind = self._flat_kind(seam)
        if kind == "forward" and straightening_gain(self.frames) > BENT:
            raise _undecided(
                "the lens bends lines like a fisheye, but shows no rim",
                "forward, fisheye (upward), fisheye-down or a calibration",
            )
        return Projection.flat(kind, self.size)

    def fitted(self, kind: str) -> Projection:
        """The optics of a kind that the user named."""
        if kind in ("panorama", "equirect", "forward"):
            return Projection.flat(kind, self.size)
        if optics := self.found(kind):
            return optics
        if kind.startswith("fisheye") and not self.blank:
            log.warning("No rim is in sight, so the fisheye is taken to reach the frame's corners")
            width, height = self.size
            centre = (width - 1) / 2, (height - 1) / 2
            corner = round(math.hypot(width, height) / 2)
            return Projection(kind, self.size, (usual_lens(kind, centre, corner, 0.0),))
        raise CameraError(
            f"found no rim of a {kind} camera in the images; pass {option('camera')} a "
            "calibration, or a camera file with its centre and radius (see docs/cameras.md)"
        )

    def found(self, kind: str) -> Projection | None:
        """Lenses of this kind on the rims in sight, if there are any."""
        if self.blank:
            return None
        if kind == "dual-fisheye":
            rims = twin_rims(self.frames)
            return self._dual(rims, guess=True) if rims else None
        rim = self.ring.rim
        return self._round(kind, rim) if rim and self._is_rim(rim) else None

    def with_surround(self, optics: Projection) -> Projection:
        """Notes whether every frame is dark outside the lenses."""
        outside = optics.surround(size_of(self.frames[0]))
        dark = outside.any() and all(np.quantile(f[outside], 0.75) < 40 for f in self.frames)
        return replace(optics, dark_surround=bool(dark) and not self.blank)

    def _is_rim(self, rim: Circle) -> bool:
        """A weak circle with neither darkness round it nor a hub is a part of the scene."""
        return rim.support >= SURE or self.ring.dark_outside(rim) or bool(self.ring.hubs)

    def _round_kind(self, rim: Circle) -> str | None:
        """None if the circle is only a part of the scene."""
        ring = self.ring
        large = rim.radius > 0.2 * min(self.frames[0].shape)
        if not rim.support:  # Found from its hub.
            if ring.dark_outside(rim) and ring.hubs:
                return "mirror"
            raise _undecided("the images show a hub but no rim", "mirror, fisheye or forward")
        if not (ring.dark_outside(rim) and rim.support >= SURE):
            framed = ring.level(rim, 1.04, 2, quantile=0.9) < 32 and ring.dark_outside(rim)
            if large and (framed or ring.blurred_outside(rim)) and ring.hubs:
                return "mirror"
            fixed = rim.support >= SURE and len(self.frames) > 2
            if large and (fixed or framed or ring.hubs):
                raise _undecided("the images show a circle", "mirror, fisheye or forward")
            return None
        if ring.hubs:
            return "mirror"
        if not large:
            return None
        upward = Projection("fisheye", self.frames[0].shape[::-1], (ring.lens("fisheye", rim),))
        lit_centre = ring.level(rim, 0, 0.4) > 1.1 * ring.level(rim, 0.7, 0.95)
        if lit_centre and uprightness(self.frames, upward) > UPRIGHT:
            return "fisheye"
        raise _undecided(
            "the images are round, with no sign of which way the lens points",
            "fisheye (upward), fisheye-down, mirror or forward",
        )

    def _flat_kind(self, seam: float | None) -> str:
        joined, broken = seam is not None and seam < JOINED, seam is not None and seam > BROKEN
        if self.aspect >= MOSTLY_PANORAMAS:
            return "panorama"
        if joined and self.aspect > SPHERE[1]:
            return "panorama"
        if self.aspect >= SPHERE[0] and (joined or seam is None) and has_poles(self.frames):
            if abs(self.aspect - 2) < 0.02 or (joined and len(self.frames) > 2):
                return "equirect"
            if not joined and self.aspect < ORDINARY:
                return "forward"
        elif self.aspect < ORDINARY or (broken and len(self.frames) > 2):
            return "forward"
        whole = "equirect" if self.aspect <= SPHERE[1] else "panorama"
        raise _undecided("it is unclear whether the images go all round", f"{whole} or forward")

    def _round(self, kind: str, rim: Circle) -> Projection:
        lens = scaled_lens(self.ring.lens(kind, rim), self.scale)
        return self.with_surround(Projection(kind, self.size, (lens,)))

    def _dual(self, rims: tuple[Circle, Circle], *, guess: bool) -> Projection:
        found = twin_lenses(self.frames, rims)
        sideways = any(found[0].rotation)
        if sideways and not guess and light_from_above(self.frames, found) < CLEAR_LIGHT:
            raise _undecided(
                "two fisheyes lie sideways, and nothing shows which side is up",
                "dual-fisheye, and check the panoramas of `panoloc unwrap`",
            )
        lenses = tuple(scaled_lens(lens, self.scale) for lens in found)
        return self.with_surround(Projection("dual-fisheye", self.size, lenses))


def _undecided(cause: str, choices: str) -> CameraError:
    """`choices` starts with a kind, which is shown as the option's value."""
    first = re.split(r"[ ,]", choices)[0]
    advice = option("camera", first) + choices.removeprefix(first)
    return CameraError(f"can't tell the camera: {cause}; pass {advice}")
