"""`panoloc compile`."""

import logging

from panoloc.cli.output import show_progress
from panoloc.errors import PanolocError
lazy from panoloc.compiled.cache import Cache, folders
lazy from panoloc.precompile import compile_all


def compile() -> None:
    """Compile everything now, so that no later start has to.

    Run it once after installing or upgrading, as the user who installed, on the kind of processor
    that will run it. The result can then be read-only.

    \b
    Example:
      panoloc compile
    """
    logging.getLogger("panoloc").setLevel(logging.ERROR)
    compile_all(show_progress)
    if Cache.unsaved:
        raise PanolocError(
            f"{' and '.join(map(str, folders()))} can't be written; run this as the user who "
            "installed panoloc, or set NUMBA_CACHE_DIR to a writable folder"
        )
    print("Everything is compiled.")
