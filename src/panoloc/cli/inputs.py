"""The files that a command reads, which not even --overwrite may replace."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

lazy from panoloc.cameras.choose import split_camera_file
lazy from panoloc.cameras.files import files_behind
lazy from panoloc.sources.reading import files_read


def input_files(
    sources: Iterable[str | list[str]],
    topic: str | None,
    files: Iterable[str | Path | None],
    cameras: Iterable[str | None] = (),
) -> Iterator[str | Path]:
    """`files` and `cameras` are the values of options, which need not name a file."""
    yield from map(os.path.expanduser, filter(None, files))
    for camera in filter(None, cameras):
        yield from files_behind(Path(split_camera_file(camera)[0]))
    for source in sources:
        yield from files_read(source, topic)
