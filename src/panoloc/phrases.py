"""Counts and names, as people read them."""

import itertools
from collections.abc import Container


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def unused_name(name: str, taken: Container[str]) -> str:
    names = itertools.chain([name], (f"{name} ({n})" for n in itertools.count(2)))
    return next(each for each in names if each not in taken)
