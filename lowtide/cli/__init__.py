"""The `lowtide` command. Each module here with an `app` adds its commands.

Those modules import what is heavy inside their functions, so that `--help` stays quick.
"""

import importlib
import os
import pkgutil
import signal
import sys
import traceback
from typing import Annotated

import typer

from detectors.records.errors import LowtideError
from lowtide import interpreter
from lowtide.cli.terminal import say

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for _found in pkgutil.iter_modules(__path__):
    if _commands := getattr(importlib.import_module(f"{__name__}.{_found.name}"), "app", None):
        app.add_typer(_commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"lowtide {version('lowtide')}")
        raise typer.Exit


@app.callback(epilog="New here? Try: lowtide demo")
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """An early-warning monitor for depression, for people who have agreed to it."""


def main() -> None:
    os.umask(0o077)  # whatever a command writes is about people's health
    interpreter.tune()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="lowtide")
    except LowtideError as error:
        for line in f"Error: {error}".split("\n"):
            say(line)
        sys.exit(1)
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            say(f"Error: {error.strerror}" + (f": {error.filename}" if error.filename else ""))
        elif isinstance(error, UnicodeEncodeError):
            say(f"Error: an argument or a name cannot be written as {error.encoding}.")
        else:
            # The message of an unforeseen error could quote a post, so only its place is shown.
            place = traceback.extract_tb(error.__traceback__)[-1]
            say(f"Error: unexpected {type(error).__name__} at {place.filename}:{place.lineno}.")
            say("This is a fault in lowtide. Set LOWTIDE_DEBUG=1 to see the traceback.")
        if os.environ.get("LOWTIDE_DEBUG"):
            raise
        sys.exit(1)
