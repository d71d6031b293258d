"""Where output goes. It loads no plotting, so a command can refuse a path at once."""

import os
from collections.abc import Iterable
from pathlib import Path

from panoloc.errors import PanolocError


def check_free(path: str | os.PathLike[str], *, folder: bool, overwrite: bool) -> None:
    """Raise unless a file, or a folder's files, can be written here with nothing lost unasked."""
    path = Path(path)
    if path.exists() and path.is_dir() != folder:
        raise PanolocError(f"{path}: is not a {'folder' if folder else 'file'}; name another")
    if path.exists() and not overwrite and (not folder or any(path.iterdir())):
        problem = "is not empty" if folder else "exists"
        raise PanolocError(f"{path}: {problem}; name another, or pass --overwrite")
    nearest = next((each for each in path.absolute().parents if each.exists()), path)
    if not nearest.is_dir() or not os.access(path if path.exists() else nearest, os.W_OK):
        raise PanolocError(f"{path}: can't be written; name another")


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
