"""Image files: one, a folder or a glob."""

import os
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from panoloc.errors import SourceError
from panoloc.frame import Frame
from panoloc.phrases import printable
from panoloc.sources import names
from panoloc.sources.images import HEIC_SUFFIXES, IMAGE_SUFFIXES, Decoding, decode, file_bytes
from panoloc.sources.metadata import read_focal, read_metadata, read_zenith
from panoloc.sources.source import Encoded, Source, spread
from panoloc.sources.strays import Strays


def expanded_path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path raises for an unknown user)


def list_folder(folder: Path) -> list[os.DirEntry[str]]:
    """What is in a folder, without hidden files such as the `._` twins that macOS leaves."""
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if not entry.name.startswith(".")]
    except OSError as error:
        raise SourceError(f"{folder}: {error.strerror}; check the path") from None


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def images_among(entries: Iterable[os.DirEntry[str]]) -> list[str]:
    """A HEIC photo is left out where a converted copy lies beside it."""
    paths = [entry.path for entry in entries if is_image_name(entry.name) and not entry.is_dir()]
    if originals := {path for path in paths if path.lower().endswith(HEIC_SUFFIXES)}:
        copies = {path.rpartition(".")[0] for path in paths if path not in originals}
        return [p for p in paths if p not in originals or p.rpartition(".")[0] not in copies]
    return paths


def in_order(paths: Iterable[str]) -> list[str]:
    """Natural order; by time where names are times, as 1.25 is before 1.5."""

    def key(path: str) -> tuple[object, ...]:
        folder, _, name = path.rpartition(os.sep)
        if folder not in folders:
            folders[folder] = names.natural_key(folder)
        return folders[folder], names.name_time(name) or 0.0, names.natural_key(name)

    folders: dict[str, object] = {}
    return sorted(paths, key=key)


class ImageFiles(Source):
    """Image files in the order given."""

    def __init__(self, name: str, paths: Sequence[str]) -> None:
        super().__init__(name, len(paths))
        self.paths = paths
        self._strays = Strays(paths)

    def files(self) -> list[Path]:
        return [Path(path) for path in self.paths]

    def _encoded(self) -> Generator[Encoded]:
        for path in self.paths:
            name = base_name(path)
            yield Encoded(name, partial(self._decode, path, name), path)

    def _sample_encoded(self, n: int) -> Generator[Encoded]:
        for index in spread(len(self.paths), n):
            path = self.paths[index]
            yield Encoded(base_name(path), partial(self._decode_with_crop, path), path)

    def _decode(self, path: str, name: str, decoding: Decoding) -> Frame:
        data = file_bytes(path)
        image = decode(data, decoding)
        if not self.keeps_strays:
            self._strays.check(path, (image.shape[1], image.shape[0]))
        time = names.name_time(name)
        zenith = read_zenith(data)
        focal = read_focal(data)
        return Frame(image, time, name=printable(name), zenith=zenith, focal=focal)

    def _decode_with_crop(self, path: str, decoding: Decoding) -> Frame:
        return replace(self._decode(path, base_name(path), decoding), crop=read_metadata(path).crop)


def base_name(path: str) -> str:
    return os.path.basename(path)  # noqa: PTH119 (Path is ten times slower)
