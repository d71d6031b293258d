"""Methods as a user lists them, with several values for a parameter, to single methods."""

import itertools
import math
from collections.abc import Iterable

from panoloc.errors import MethodError
from panoloc.methods import Method, MethodSpec, make_method, split_method
from panoloc.phrases import unused_name

MOST_COMBINATIONS = 1000


def make_methods(specs: Iterable[MethodSpec]) -> dict[str, Method]:
    """Each method under a name of its own. "fourier:terms=2,4,8" is three methods."""
    methods: dict[str, Method] = {}
    for spec in specs:
        for single in _expand(spec) if isinstance(spec, str) else [spec]:
            method = make_method(single)
            name = single if isinstance(single, str) else with_parameters(method)
            methods[unused_name(name, methods)] = method
    return methods


def with_parameters(method: Method) -> str:
    """The text that `make_method` would make this method from."""
    settings = ",".join(f"{name}={value}" for name, value in method.parameters.items())
    return f"{method.name}:{settings}" if settings else method.name


def _expand(text: str) -> list[str]:
    name, settings = split_method(text)
    choices: list[list[str]] = []
    for piece in filter(None, map(str.strip, settings.split(","))):
        if "=" in piece or not choices:
            choices.append([piece])
        else:
            choices[-1].append(f"{choices[-1][0].partition('=')[0]}={piece}")
    if math.prod(map(len, choices)) > MOST_COMBINATIONS:
        raise MethodError(f"{name}: over {MOST_COMBINATIONS} combinations; give fewer values")
    return [f"{name}:{','.join(each)}" if each else name for each in itertools.product(*choices)]
