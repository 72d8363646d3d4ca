"""Who is running a command, for the audit log, and whether they mean it."""

import getpass
import os
import sys
from typing import Annotated

import typer

from detectors.records.errors import LowtideError
from lowtide.cli.terminal import say

_MAX_NAME = 200

ByOption = Annotated[
    str | None,
    typer.Option(
        "--by",
        metavar="NAME",
        envvar="LOWTIDE_STAFF",
        help="Your name, for the audit log. By default your login name.",
    ),
]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


def actor(by: str | None) -> str:
    try:
        name = (getpass.getuser() if by is None else by).strip()
    except (KeyError, OSError):  # a user id with no name, as in some containers
        name = f"uid {os.getuid()}"
    if not 0 < len(name) <= _MAX_NAME:
        raise LowtideError(
            f"Say who you are with --by NAME or LOWTIDE_STAFF, in at most {_MAX_NAME} characters."
        )
    return name


def make_sure(yes: bool, consequence: str) -> None:
    """Ask before what cannot be undone."""
    if not yes:
        if not sys.stdin.isatty():
            raise LowtideError(f"{consequence} It cannot be undone. Pass --yes to go ahead.")
        say(f"{consequence} It cannot be undone.")
        typer.confirm("Go ahead?", abort=True, err=True)
