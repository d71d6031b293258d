"""Counts, names and options, as people read them."""

import contextlib
import itertools
from collections.abc import Container, Iterator

# The flags that are not their keyword with dashes, by keyword and, for a switch, value.
_FLAGS: dict[tuple[str, bool | None], str] = {
    ("forward", None): "--forward-deg",
    ("mirrored", False): "--not-mirrored",
    ("thin", False): "--every-frame",
    ("yaw_clockwise", False): "--yaw-counter-clockwise",
}
_in_command = False


@contextlib.contextmanager
def speaking_of_flags() -> Iterator[None]:
    """Make `option` give flags, on every thread."""
    global _in_command
    _in_command = True
    try:
        yield
    finally:
        _in_command = False


def in_command() -> bool:
    return _in_command


def option(keyword: str, value: str | bool | None = None) -> str:
    """An option as the user would type it: `--camera mirror`, or in Python `camera="mirror"`."""
    if not _in_command:
        return f'{keyword}="{value}"' if isinstance(value, str) else f"{keyword}={_shown(value)}"
    switch = value if isinstance(value, bool) else None
    flag = _FLAGS.get((keyword, switch), "--" + keyword.replace("_", "-"))
    return f"{flag} {value}" if isinstance(value, str) else flag


def _shown(value: bool | None) -> str:
    return "" if value is None else str(value)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def printable(name: str) -> str:
    """A file name that isn't UTF-8 could be neither printed nor stored."""
    return name.encode(errors="replace").decode()


def unused_name(name: str, taken: Container[str]) -> str:
    names = itertools.chain([name], (f"{name} ({n})" for n in itertools.count(2)))
    return next(each for each in names if each not in taken)
