"""Where output goes. It loads no plotting, so a command can refuse a path at once."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from panoloc.errors import PanolocError
from panoloc.phrases import option

#: What a command writes in its folder: globs, each with a pattern for how such a file starts.
type Contents = Mapping[str, bytes]

# Pages of 0.1.0 name no generator, and are known by the first rule of their style.
PAGE = (
    rb'<!doctype html>\s+<html lang="en"><head><meta charset="utf-8">'
    rb'(<meta name="generator" content="panoloc">'
    rb"|<meta [^>]*><title>[^<]*</title><style>\s+body \{ font: 15px/1.5 system-ui, sans-serif;)"
)
PICTURES = PNG, GIF, SVG, PDF = rb"\x89PNG", rb"GIF8", rb"<svg ", rb"%PDF"
_START_BYTES = 4096  # Enough for a page's title, which may be a file's name.


def check_output(
    path: str | os.PathLike[str], *, overwrite: bool, holding: Contents | None = None
) -> None:
    """Raise unless a page, or a folder `holding` such files, can be written with nothing lost.

    `overwrite` allows replacing only what the same command could have written.
    """
    path, is_folder = Path(path), holding is not None
    if path.exists() and path.is_dir() != is_folder:
        raise PanolocError(f"{path}: is not a {'folder' if is_folder else 'file'}; name another")
    flag = option("overwrite", True)
    if holding is None:
        strangers = [path] if _has_content(path) and not _starts_as(path, PAGE) else []
    else:
        strangers = _strangers(path, holding)
    if strangers:
        raise PanolocError(
            f"{strangers[0]}: is not this command's own output, so not even {flag} replaces it; "
            f"name another {'folder' if is_folder else 'file'}"
        )
    if path.exists() and not overwrite and (not is_folder or any(path.iterdir())):
        problem = "is not empty" if is_folder else "exists"
        raise PanolocError(f"{path}: {problem}; name another, or pass {flag}")
    nearest = next((each for each in path.absolute().parents if each.exists()), path)
    if not nearest.is_dir() or not os.access(path if path.exists() else nearest, os.W_OK):
        raise PanolocError(f"{path}: can't be written; name another")


def files_at_stake(folder: Path, holding: Contents) -> dict[Path, bytes]:
    """The files that writing may replace, each with how the command's own would start."""
    return {path: start for glob, start in holding.items() for path in sorted(folder.glob(glob))}


def _strangers(folder: Path, holding: Contents) -> list[Path]:
    """A picture doesn't say who drew it, so it counts as ours only beside a file that does."""
    files = {p: start for p, start in files_at_stake(folder, holding).items() if _has_content(p)}
    ours = {path for path, start in files.items() if _starts_as(path, start)}
    is_signed = any(files[path] not in PICTURES for path in ours)
    return [path for path in files if not (is_signed and path in ours)]


def _has_content(path: Path) -> bool:
    """An empty file, as from `mktemp`, or a pipe has nothing to lose."""
    return path.is_file() and path.stat().st_size > 0


def _starts_as(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return re.match(start, file.read(_START_BYTES)) is not None


def check_unread(outputs: Iterable[Path], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Raise if an output is an input, by any name. `inputs` is left alone if no output exists."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    for each in inputs if existing else ():
        if (identity := _identity(each)) and identity in existing:
            raise PanolocError(f"{existing[identity]}: is also an input; name another output")


def _identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def write_page(path: str | os.PathLike[str], text: str) -> None:
    """Makes its folder too. A file name in `text` that isn't UTF-8 gets question marks."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8", errors="replace")
