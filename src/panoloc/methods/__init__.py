"""A view to its key and detail, one file a method, listed in one table."""

import importlib
import importlib.util
import re
from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from panoloc.errors import MethodError
from panoloc.methods.base import Comparison, Method, Signature
from panoloc.methods.function import ImageToVector, wrap_function
from panoloc.methods.imported import import_named
from panoloc.phrases import in_command

__all__ = [
    "DEFAULT_METHOD",
    "METHODS",
    "Comparison",
    "Method",
    "MethodSpec",
    "Signature",
    "installed_methods",
    "make_method",
    "restore_method",
    "split_method",
]

type MethodSpec = Method | ImageToVector | str


class _Entry(NamedTuple):
    module: str
    kind: str
    #: Packages from the extra that has the method's name.
    needs: tuple[str, ...] = ()

    @property
    def installed(self) -> bool:
        return all(importlib.util.find_spec(package) for package in self.needs)


DEFAULT_METHOD = "edges"
METHODS = {
    "edges": _Entry("edges", "Edges"),
    "fourier": _Entry("fourier", "Fourier"),
    "fourier-pca": _Entry("fourier_pca", "FourierPca"),
    "hog": _Entry("hog", "Hog"),
    "eigenspace": _Entry("eigenspace", "Eigenspace"),
    "attention": _Entry("attention", "Attention"),
    "dinov2": _Entry("dinov2", "Dinov2", needs=("torch", "transformers")),
}

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
# `module:Name` or `file.py:Name`, and then any parameters.
_OWN = re.compile(r"((\w+(?:\.\w+)*|[^=]+\.py):\w+)(?::(.*))?", re.DOTALL)


def installed_methods() -> list[str]:
    """The built-in methods that can run here, the default first."""
    return [name for name, entry in METHODS.items() if entry.installed]


def make_method(spec: MethodSpec = DEFAULT_METHOD) -> Method:
    """A method from what a user gives.

    Args:
        spec: A `Method`; a function from a grey view image to a vector; or a name with optional
            parameters, such as "fourier" or "fourier:terms=2,rows=41". A name such as
            "module:Name" or "file.py:Name" imports that class, instance or function.
    """
    if isinstance(spec, str):
        return _parse(spec)
    if isinstance(spec, Method):
        _check_name(type(spec), getattr(spec, "name", ""))
        return spec
    if isinstance(spec, type) or not callable(spec):
        raise MethodError(
            f"{spec!r} is not a method; give a name, an instance of a Method, or a function"
        )
    name = getattr(spec, "__name__", type(spec).__name__)
    # A map would take a function called `hog` for the built-in method.
    return wrap_function(spec, f"{spec.__module__}.{name}" if name in METHODS else name)


def split_method(text: str) -> tuple[str, str]:
    """The method that a text names, and its parameters as they are written."""
    own = _OWN.fullmatch(text.strip())
    if own and _plain(own[2]) not in METHODS:
        return own[1], own[3] or ""
    name, _, settings = text.partition(":")
    return name.strip(), settings


def restore_method(
    name: str, parameters: Mapping[str, Any], learned: Mapping[str, NDArray[Any]]
) -> Method:
    """The built-in method that a map stored. Only what the table lists is ever imported."""
    if name not in METHODS:
        way = "--method module:Name" if in_command() else "Map.open(path, method=...)"
        raise MethodError(f"the method {name!r} is not built in; pass it again with {way}")
    kind = _load(name)
    for parameter, value in parameters.items():
        wanted = _type_of(kind, parameter)
        if not isinstance(value, (int, float) if wanted is float else wanted):
            raise MethodError(f"{name}: {parameter} must be {_WANTED[wanted]}, not {value!r}")
    return kind(**parameters, learned=dict(learned))


def _load(name: str) -> type[Method]:
    if name not in METHODS:
        raise MethodError(
            f"unknown method {name!r}; choose from {', '.join(METHODS)}, "
            "or give your own as module:Name"
        )
    entry = METHODS[name]
    if not entry.installed:
        raise MethodError(f"the method {name} needs an extra; run: pip install 'panoloc[{name}]'")
    kind: type[Method] = getattr(importlib.import_module(f"{__name__}.{entry.module}"), entry.kind)
    return kind


def _parse(text: str) -> Method:
    name, settings = split_method(text)
    if ":" not in name:
        kind = _load(_plain(name))
        return kind(**_parameters(kind, settings))
    found: Any = import_named(name)
    if isinstance(found, type) and issubclass(found, Method):
        _check_name(found, getattr(found, "name", ""))
        try:
            return found(**_parameters(found, settings))
        except TypeError as error:  # A parameter has no default, or `describe` is missing.
            raise MethodError(f"{name}: {error}") from error
    if isinstance(found, type | str) or not (isinstance(found, Method) or callable(found)):
        raise MethodError(f"{name} is not a method; name a panoloc.Method or a function")
    method = make_method(found)
    return replace(method, **_parameters(type(method), settings)) if settings.strip() else method


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _parameters(kind: type[Method], settings: str) -> dict[str, Any]:
    names = {_plain(field.name): field.name for field in fields(kind)}
    parameters: dict[str, Any] = {}
    for setting in filter(str.strip, settings.split(",")):
        parameter, _, value = (part.strip() for part in setting.partition("="))
        if parameter not in (field.name for field in fields(kind)):
            parameter = names.get(_plain(parameter), parameter)
        wanted = _type_of(kind, parameter)
        if parameter in parameters:
            raise MethodError(f"{kind.name}: {parameter} is set twice; give it one value")
        try:
            parameters[parameter] = _FLAGS[value.lower()] if wanted is bool else wanted(value)
        except KeyError, ValueError:
            raise MethodError(
                f"{kind.name}: {parameter} must be {_WANTED[wanted]}, not {value!r}"
            ) from None
    return parameters


def _type_of(kind: type[Method], parameter: str) -> type:
    own = {field.name: field for field in fields(kind) if not field.kw_only}
    if parameter not in own:
        listed = ", ".join(
            name if field.default is MISSING else f"{name}={field.default}"
            for name, field in own.items()
        )
        raise MethodError(
            f"{kind.name} has no parameter {parameter!r}; its parameters are: {listed or 'none'}"
        )
    # The annotation comes first, since `scale: float = 1` takes any number. It may be text.
    for declared in own[parameter].type, type(own[parameter].default):
        for wanted in _WANTED:
            if declared in (wanted, wanted.__name__):
                return wanted
    raise MethodError(f"{kind.name}: {parameter} must be declared as bool, int, float or str")


def _check_name(kind: type[Method], name: str) -> None:
    if not name or (name in METHODS and kind is not _load(name)):
        raise MethodError(
            f"{kind.__name__} needs a name of its own for a map to know it by; "
            "set `name` in the class"
        )
