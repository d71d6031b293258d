"""The odd diagram or thumbnail among a camera's images, known by its proportions."""

import io
import threading
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from panoloc.errors import BadFrameError
from panoloc.pixels import Size, same_proportions
from panoloc.sources import jpeg
from panoloc.sources.images import open_header, upright_size
from panoloc.sources.source import spread

LEAST_IMAGES = 4  # Among fewer, no majority is clear.
RARE = 0.05  # With a larger share of odd images, and more than one, shapes are mixed on purpose.
HEADER_BYTES = 1 << 18  # Four of JPEG's longest segments.

_counting = threading.Lock()


class Strays:
    """It reads three images' headers at first, and all only if an image differs from those."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths

    def check(self, path: str, size: Size) -> None:
        """Raise BadFrameError if this image, decoded at `size`, is a stray."""
        if len(self._paths) < LEAST_IMAGES:
            return
        if self._probed and all(same_proportions(size, probed) for probed in self._probed):
            return
        with _counting:
            reason = self._reasons.get(path)
        if reason:
            raise BadFrameError(reason)

    @cached_property
    def _probed(self) -> set[Size]:
        probes = (self._paths[index] for index in spread(len(self._paths), 3))
        return {size for path in probes if (size := _stored_size(path))}

    @cached_property
    def _reasons(self) -> dict[str, str]:
        sizes = {path: size for path in self._paths if (size := _shown_size(path))}
        if len(sizes) < LEAST_IMAGES:
            return {}
        ((usual, _),) = Counter(sizes.values()).most_common(1)
        odd = {path: size for path, size in sizes.items() if not same_proportions(size, usual)}
        if len(odd) > max(1, RARE * len(sizes)):
            return {}
        reason = "it is {}x{}, of another shape than the {}x{} images around it"
        return {path: reason.format(*size, *usual) for path, size in odd.items()}


def _stored_size(path: str) -> Size | None:
    """A JPEG's is found without Pillow, whose import costs more than a small folder does."""
    try:
        with io.FileIO(path) as file:
            head = file.read(HEADER_BYTES)
    except OSError:
        return None
    header = jpeg.read_header(head) if head.startswith(jpeg.START) else None
    return (header.width, header.height) if header else _shown_size(path)


def _shown_size(path: str) -> Size | None:
    try:
        with io.BufferedReader(io.FileIO(path)) as file:
            return upright_size(open_header(file))
    except OSError, BadFrameError:  # It is named as damaged when its turn comes.
        return None
