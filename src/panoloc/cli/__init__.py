"""Parse, call, print. Commands import their work when run, so that `--help` is quick."""

import atexit
import gc
import importlib
import os
import sys
lazy import logging

lazy import typer

from panoloc.errors import PanolocError
from panoloc.phrases import speaking_of_flags
lazy from panoloc.cli.output import explaining_memory

# Each is a function in the module of the same name.
COMMANDS: tuple[str, ...] = (
    "demo",
    "build",
    "locate",
    "home",
    "route",
    "navigate",
    "serve",
    "label",
    "link",
    "merge",
    "align",
    "info",
    "export",
    "unwrap",
    "attention",
    "evaluate",
    "simulate",
    "compile",
)


def make_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )

    @app.callback()
    def panoloc(context: typer.Context) -> None:
        """Where a robot is, which way it faces and which way to go, from one cheap camera."""
        context.with_resource(speaking_of_flags())

    for name in COMMANDS:
        app.command()(getattr(importlib.import_module(f"panoloc.cli.{name}"), name))
    return app


def main() -> None:
    """Whatever is slow to import is imported from here on, where Ctrl-C leaves no traceback."""
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)


def _run() -> None:
    log = logging.getLogger("panoloc")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    # Collecting while the libraries load, and again at exit, would add a quarter to a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        with explaining_memory("close other programs, or use smaller or fewer images"):
            make_app()()
    except BrokenPipeError:
        # The reader has gone; without this, Python complains again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (PanolocError, OSError) as error:
        sys.exit(f"panoloc: {error}")
