"""Importing a user's own method. Only text that the user gave gets here, never a map's."""

import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType

from panoloc.errors import MethodError


def import_named(text: str) -> object:
    """What `module:Name` or `folder/file.py:Name` names."""
    where, _, name = text.rpartition(":")
    module = _import_file(Path(where)) if where.endswith(".py") else _import(where, Path())
    if not hasattr(module, name):
        file = getattr(module, "__file__", None) or where
        raise MethodError(f"{file}: defines no {name!r}; check the name")
    return getattr(module, name)


def _import_file(path: Path) -> ModuleType:
    path = path.expanduser()
    if not path.is_file():
        raise MethodError(f"{path}: no such file; check the path of your method")
    module = _import(path.stem, path.parent)
    if not path.samefile(getattr(module, "__file__", None) or "."):
        raise MethodError(f"{path}: Python has another module called {path.stem}; rename the file")
    return module


def _import(name: str, folder: Path) -> ModuleType:
    # Last on the path, so that no file in the folder can stand in for an installed module.
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise MethodError(
                f"there is no module {name!r} in this folder or among those installed; "
                "check the name, or give its file, as in folder/file.py:Name"
            ) from None
        raise MethodError(f"{name}: can't be imported: {_in_one_line(error)}") from error


def _in_one_line(error: Exception) -> str:
    """With the last line of the user's own that ran. A SyntaxError's text has it already."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f" ({f.filename}, line {f.lineno})" for f in frames if f.name == "<module>"]
    return " ".join(f"{type(error).__name__}: {error}".split()) + "".join(places[-1:])
