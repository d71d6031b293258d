"""Writing so that a crash at any moment leaves the old map or the whole new one."""

import contextlib
import glob
import os
from collections.abc import Iterator
from pathlib import Path

from panoloc.errors import MapError
from panoloc.maps.file import BUSY, MapFile, is_map
from panoloc.maps.journal import has_foreign_journal, journal_of
from panoloc.phrases import option

# Leaves room in a file name, of 255 bytes, for the ending of a draft or a journal.
_LONGEST_NAME = 230


@contextlib.contextmanager
def new_file(path: Path, overwrite: bool, wait: float) -> Iterator[MapFile]:
    """An empty map beside `path`, which takes that name only when the block has finished."""
    check_free(path, overwrite)
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.draft")
    try:
        with contextlib.ExitStack() as locks:
            if target.exists():
                if has_foreign_journal(target):
                    journal_of(target).unlink()
                # From the start, since `merge` may be reading the map that it replaces.
                locks.enter_context(_locked(path, target, wait))
            file = locks.enter_context(contextlib.closing(MapFile(path, "rwc", draft)))
            with file.creating():
                # Ours is locked by now, so of two builds at least one sees the other.
                _clear_drafts(target, but=draft)
                yield file
            check_free(path, overwrite)
            # SQLite would replay a crashed writer's journal into whatever file next has this name.
            journal_of(target).unlink(missing_ok=True)
            if os.name == "nt":  # Windows renames no open file.
                locks.close()
            draft.replace(target)
        _sync(target.parent)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def changed_file(path: Path, wait: float) -> Iterator[MapFile]:
    """An existing map, changed in one transaction. A second writer waits, then is refused."""
    with contextlib.closing(MapFile.open(path, "rw")) as file:
        check_writable(path)
        file.wait = wait
        with file.changing():
            yield file


def check_free(path: Path, overwrite: bool) -> None:
    """Raise unless a new map may be put at `path`."""
    if len(os.fsencode(path.name)) > _LONGEST_NAME:
        raise MapError(f"{path}: the name is too long; use at most {_LONGEST_NAME} bytes")
    if os.path.lexists(path) and not path.is_file():
        raise MapError(f"{path}: is not a file, so a map can't be written there; name another")
    if not path.parent.is_dir():
        raise MapError(f"{path}: a map can't be written there; name a file in an existing folder")
    if path.exists() and path.stat().st_size and not is_map(path):
        raise MapError(f"{path} exists, and is not a map; choose another name for the map")
    if path.exists() and not overwrite:
        remedy = f"choose another name, or pass {option('overwrite', True)} to replace it"
        raise MapError(f"{path} exists; {remedy}")
    check_writable(path)


def check_writable(path: Path) -> None:
    """The folder counts too, since drafts and journals lie there."""
    target = path.resolve()
    if not all(os.access(each, os.W_OK) for each in (target, target.parent) if each.exists()):
        raise MapError(f"{path}: the file or its folder is read-only; use one that you can write")


def _clear_drafts(target: Path, but: Path) -> None:
    """Remove what killed builds left."""
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.draft"):
        if draft != but:
            with _locked(target, draft, 0):
                pass
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(path: Path, location: Path, wait: float) -> Iterator[None]:
    with contextlib.closing(MapFile(path, "rw", location)) as file:
        file.wait = wait
        if not file.lock():
            raise MapError(f"{path}: {BUSY}")
        yield


def _sync(folder: Path) -> None:
    """Make a rename outlast a power cut, where the system allows it."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
