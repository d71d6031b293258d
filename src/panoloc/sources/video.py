"""Video files, through PyAV."""

import io
import logging
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy import av
lazy from av.container import InputContainer
lazy from av.format import Flags
lazy from av.stream import Disposition

from panoloc.errors import BadFrameError, SourceError
from panoloc.phrases import printable
from panoloc.sources.images import check_size
from panoloc.sources.pictures import Picture, as_encoded, pictures
from panoloc.sources.source import Encoded, Source, spread

log = logging.getLogger(__name__)

# A seek decodes from a key frame; for fewer frames than this, reading on is faster.
SEEK_FRAMES = 30
TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg draws text files as video.


class Video(Source):
    """A video file. Times count from its first frame."""

    is_recording = True

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as (container, track):
            kind = container.format
            # FFmpeg makes up 25 frames a second for these, and for images laid end to end.
            self.is_bare = bool(kind.flags & Flags.no_timestamps.value) or "pipe" in kind.name
            self._rate = float(track.average_rate or track.guessed_rate or 0)
            self._tick = float(track.time_base or 0)
            self._first_stamp = track.start_time or 0
            # AVI stamps frames in the order of decoding, which B-frames make another than shown.
            self._goes_by_rate = kind.name == "avi" and track.cctx.has_b_frames
            seconds = (track.duration or 0) * self._tick or (container.duration or 0) / av.time_base
            # An MP4's own count includes frames that were trimmed away.
            count = track.frames if kind.name == "avi" else round(seconds * self._rate)
        is_counted = 0 < count < 1e9 and self._rate > 0 and not self.is_bare
        super().__init__(path.name, count if is_counted else None)

    def span(self) -> tuple[float, float] | None:
        return (0.0, self.count / self._rate) if self.count else None

    def files(self) -> list[Path]:
        return [self._path]

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        """FFmpeg gets one open file and may open nothing, so no name or playlist leads it on."""
        try:
            with io.FileIO(self._path) as file:
                file.name = f"video{printable(self._path.suffix)}"  # A hint at the format.
                options = {"protocol_whitelist": "none"}
                with av.open(file, "r", container_options=options) as container:
                    track = self._only_track(container)
                    track.cctx.thread_type = "AUTO"
                    yield container, track
        except av.FFmpegError:
            raise self._unreadable() from None
        except OSError as error:
            raise SourceError(f"{self._path}: {error.strerror}; check the file") from None

    def _unreadable(self) -> SourceError:
        return SourceError(
            f"{self._path}: not a video that can be read, or cut short before its index "
            "was written; copy it again, or convert it to H.264 with ffmpeg"
        )

    def _only_track(self, container: InputContainer) -> av.VideoStream:
        """The largest. Smaller ones are previews or depth; one as large is half the picture."""
        covers = Disposition.attached_pic | Disposition.timed_thumbnails
        tracks = [
            track
            for track in container.streams.video
            if track.cctx and track.cctx.name not in TEXT_CODECS and not track.disposition & covers
        ]
        if not tracks:
            raise self._unreadable()
        areas = [track.cctx.width * track.cctx.height for track in tracks]
        if (equals := areas.count(max(areas))) > 1:
            raise SourceError(
                f"{self._path}: has {equals} picture tracks, as a 360 camera's own file does; "
                "export it as equirectangular MP4 with GoPro Player or Insta360 Studio, or keep "
                "one track with `ffmpeg -i FILE -map 0:v:0 -c copy one.mp4`"
            )
        track = tracks[areas.index(max(areas))]
        try:
            check_size(track.cctx.width, track.cctx.height)
        except BadFrameError as error:
            raise SourceError(f"{self._path}: {error}") from None
        return track

    def _encoded(self) -> Generator[Encoded]:
        total, latest = 0, -1.0
        with self._opened() as (container, track):
            for number, picture in enumerate(pictures(container, track)):
                time = self._time_by_rate(number) if self.is_bare else None
                if picture and not self.is_bare:
                    time = latest = self._time(picture, number, latest)
                yield as_encoded(f"{self.name}#{number}", time, picture)
                total = number + 1
        # The count comes from the duration, so it proves nothing if the frame rate varies.
        if self.count and total and max(total, latest * self._rate + 1) < 0.99 * self.count - 2:
            log.warning(
                "%s: the video seems cut short, at frame %d of %d; copy it again for the rest",
                self.name, total, self.count,
            )  # fmt: skip

    def _time(self, picture: Picture, number: int, latest: float) -> float:
        """The frame's own stamp. Where recordings were joined and stamps restart, time runs on."""
        time = number / self._rate if self._goes_by_rate else self._stamp(picture)
        if time is not None and time > latest:
            return time
        return max(latest + 1 / self._rate, 0.0) if self._rate else max(latest, 0.0)

    def _stamp(self, picture: Picture) -> float | None:
        stamp = picture.stored.best_effort_timestamp
        return None if stamp is None else round((stamp - self._first_stamp) * self._tick, 9)

    def _sample_encoded(self, n: int) -> Generator[Encoded]:
        """A video seeks by time, so these frames' numbers are exact only at a steady rate."""
        found, number = 0, -1
        with self._opened() as (container, track), suppress(av.FFmpegError):
            stream = pictures(container, track)
            for wanted in spread(self.count or 0, n):
                if wanted - number > SEEK_FRAMES:
                    stamp = self._first_stamp + round(wanted / self._rate / self._tick)
                    container.seek(stamp, stream=track)
                    stream = pictures(container, track)
                for picture in filter(None, stream):
                    time = self._stamp(picture)
                    number = wanted if time is None else round(time * self._rate)
                    if number >= wanted:
                        found += 1
                        yield as_encoded(f"{self.name}#{number}", time, picture)
                        break
        if not found:
            yield from super()._sample_encoded(n)
