"""What every source has in common: streaming, sampling, poses and corrupt frames."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from panoloc.errors import BadFrameError, SourceError
from panoloc.frame import Frame
from panoloc.phrases import counted, printable
from panoloc.pixels import Pixels
from panoloc.sources.ahead import map_ahead
from panoloc.sources.depth import BitDepth
from panoloc.sources.images import Decoding
from panoloc.sources.poses import PoseLookup

log = logging.getLogger(__name__)

MAX_SAMPLE_BYTES = 512 << 20  # Five 8K frames in colour.
DEPTH_SAMPLES = 8  # Frames from which the bit depth is settled.
HOPELESS = 100  # Corrupt frames at the very start, after which we stop hoping for a good one.


class Encoded(NamedTuple):
    """A frame still to be decoded, on any thread.

    `key` finds its pose, if its name doesn't. `nbytes` is the memory that it holds till then.
    """

    name: str
    load: Callable[[Decoding], Frame]
    key: str = ""
    nbytes: int = 0


class Source(ABC):
    """Frames, streamed in constant memory. Unless it is live, it can be read again and again.

    Attributes:
        name: A short name for messages.
        count: The number of frames, corrupt ones included, if known. A video's is an estimate.
        is_recording: Frames come at a rate, so that many look alike: video, bags, live cameras.
        is_live: Frames that come while the caller is busy are dropped, so no delay builds up.
        has_clock: False for a bare stream of pictures with no `fps`, whose frames have no time.
        fps: Frames a second, as the user gave them, for a source that stores no times.
        passed_over: The names of media in its folder that aren't part of it.
        skipped: Corrupt frames and strays in the latest reading.
        origin: The latitude and longitude, in degrees, of x = y = 0, if poses come from GPS.
        home: The folder that the user named, if any.
        keeps_strays: Images of another shape than those around them are given too.
        poses_chosen: Whoever opened it said which poses it has, or that it has none.
    """

    is_recording = False
    is_live = False
    reads_ahead = True
    can_seek = True  # Frames can be sampled while it is being read.
    is_bare = False  # A recording that stores no times, such as a .h264 or .mjpg file.

    def __init__(self, name: str, count: int | None) -> None:
        self.name = printable(name)
        self.count = count
        self.skipped = 0
        self.passed_over: list[str] = []
        self.origin: tuple[float, float] | None = None
        self.grey = False
        self.fps: float | None = None
        self.home: Path | None = None
        self.poses_chosen = self.keeps_strays = False
        self.poses: PoseLookup | None = None
        self.odometry: PoseLookup | None = None
        self._depth = BitDepth()

    def __iter__(self) -> Iterator[Frame]:
        with closing(self.prepared(lambda frame: None)) as frames:
            for frame, _ in frames:
                yield frame

    @property
    def has_clock(self) -> bool:
        return not self.is_bare or self.fps is not None

    def files(self) -> list[Path]:
        """The files that its frames come from."""
        return []

    def prepared[Result](
        self, work: Callable[[Frame], Result], least_size: tuple[int, int] | None = None
    ) -> Generator[tuple[Frame, Result]]:
        """Each frame with `work(frame)`, in order. For files, both are made ahead on threads.

        JPEGs and video may come shrunk, but not below `least_size`, which is (width, height).
        """
        decoding = Decoding(self.grey, least_size, self._to_8_bits)

        def prepare(encoded: Encoded) -> tuple[Frame, Result] | str:
            frame = self._load(encoded, decoding)
            return frame if isinstance(frame, str) else (frame, work(frame))

        return self._counted(self._map(prepare, self._encoded()))

    def sample(self, n: int) -> list[Frame]:
        """Up to `n` frames at full size, spread over the source; the first, if it can't seek.

        There are fewer if they would take more than `MAX_SAMPLE_BYTES`.
        """
        if n < 1:
            return []
        frames, fault = self._sample(n)
        if not frames:
            frames, fault = self._sample(HOPELESS)
        if not frames:
            raise SourceError(fault) if fault else self._no_frames()
        return frames[:n]

    def _sample(self, n: int) -> tuple[list[Frame], str]:
        """The good frames among `n`, and what was wrong with the first bad one."""
        frames: list[Frame] = []
        fault, fitting = "", n
        load = partial(self._load, decoding=Decoding(self.grey, None, self._to_8_bits))
        with closing(self._map(load, self._sample_encoded(n))) as outcomes:
            for outcome in outcomes:
                if isinstance(outcome, str):
                    fault = fault or outcome
                    continue
                frames.append(outcome)
                fitting = max(1, MAX_SAMPLE_BYTES // outcome.image.nbytes)
                if fitting < n:
                    break
        if fitting < n and len(frames) < fitting:
            frames = self._sample(fitting)[0] or frames
        return frames, fault

    def _map[Outcome: Frame | tuple[Frame, object] | str](
        self, job: Callable[[Encoded], Outcome], stream: Generator[Encoded]
    ) -> Generator[Outcome]:
        with closing(stream):
            threaded = self.reads_ahead and self.count != 1
            yield from map_ahead(job, stream, _size) if threaded else map(job, stream)

    @abstractmethod
    def _encoded(self) -> Generator[Encoded]:
        """Every frame in order. It does only what can't be done in parallel."""

    def _sample_encoded(self, n: int) -> Generator[Encoded]:
        with closing(self._encoded()) as stream:
            yield from islice(stream, n)

    def _to_8_bits(self, image: Pixels) -> Pixels:
        return self._depth.to_8_bits(image, self._survey if self.can_seek else None)

    def _survey(self, to_8_bits: Callable[[Pixels], Pixels]) -> None:
        with closing(self._sample_encoded(DEPTH_SAMPLES)) as stream:
            for encoded in stream:
                with suppress(SourceError):  # It is reported when its turn comes.
                    encoded.load(Decoding(self.grey, None, to_8_bits))

    def _load(self, encoded: Encoded, decoding: Decoding) -> Frame | str:
        """The frame with its poses, or what is wrong with it."""
        try:
            frame = encoded.load(decoding)
        except BadFrameError as error:
            return f"{encoded.name}: {error}"
        key = encoded.key or encoded.name
        if self.poses:
            found = self.poses(key, frame.time)
            pose = found.pose
            frame = replace(
                frame,
                pose=pose.planar if pose else None,
                off_plane=(pose.z, pose.pitch, pose.roll) if pose else (0.0, 0.0, 0.0),
                has_yaw=found.has_yaw,
                label=found.label or frame.label,
                time=found.time if frame.time is None else frame.time,
            )
        if self.odometry:
            found = self.odometry(key, frame.time)
            if found.pose and not found.has_yaw:
                raise SourceError(f"{encoded.name}: its odometry has no yaw; add a yaw column")
            frame = replace(frame, odometry=found.pose.planar if found.pose else None)
        return frame

    def _counted[Result](
        self, outcomes: Generator[tuple[Frame, Result] | str]
    ) -> Generator[tuple[Frame, Result]]:
        """Pass on the good frames; name and count the others."""
        self.skipped = good = unposed = 0
        first_unposed = ""
        faults: list[str] = []  # Held until a frame is good, so that total failure is one line.
        with closing(outcomes):
            for outcome in outcomes:
                if isinstance(outcome, str):
                    self.skipped += 1
                    faults.append(outcome)
                else:
                    good += 1
                    if outcome[0].pose is None:
                        unposed, first_unposed = unposed + 1, first_unposed or outcome[0].name
                while good and faults:
                    log.warning("Skipped %s", faults.pop(0))
                if len(faults) >= HOPELESS:
                    break
                if not isinstance(outcome, str):
                    yield outcome
        if len(faults) > 1:
            raise SourceError(f"{self.name}: {len(faults)} bad frames, none good, from {faults[0]}")
        if not good:
            raise SourceError(faults[0]) if faults else self._no_frames()
        if self.skipped:
            total = good + self.skipped
            log.warning("%s: skipped %d of %d frames", self.name, self.skipped, total)
        if self.poses and unposed:
            share = f"{unposed:,} of {counted(good, 'frame')}"
            log.warning("%s: no pose for %s; the first is %r", self.name, share, first_unposed)

    def _time_by_rate(self, number: int) -> float | None:
        return number / self.fps if self.fps else None

    def _no_frames(self) -> SourceError:
        return SourceError(f"{self.name}: there are no frames; check what was recorded")


def _size(encoded: Encoded, outcome: Frame | tuple[Frame, object] | str) -> int:
    if isinstance(outcome, str):
        return max(encoded.nbytes, 1 << 20)  # A guess, lest we run far ahead into large frames.
    return max(encoded.nbytes, (outcome if isinstance(outcome, Frame) else outcome[0]).image.nbytes)


def frame_number(name: str) -> int | None:
    """The 123 in `run.mp4#123`, which is the key that a recording's frame gives its lookup."""
    _, mark, number = name.rpartition("#")
    return int(number) if mark and number.isdecimal() else None


def spread(count: int, n: int) -> list[int]:
    """Up to `n` indices below `count`: the middles of equal parts."""
    n = min(n, count)
    return [(2 * part + 1) * count // (2 * n) for part in range(n)]
