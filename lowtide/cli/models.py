"""`lowtide models`: the models that the live monitor runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.opening import opened, transaction
from lowtide.cli.terminal import JsonOption, say, show, show_json, show_table

if TYPE_CHECKING:
    from lowtide.models.switching import Switch

app = typer.Typer(name="models", help="The models that the monitor runs.", no_args_is_help=True)

_WHICH = typer.Argument(metavar="MODEL", help="A model folder, an id from the list, or bundled.")
_HELD = "Open episodes stay open until 28 days of new posts have filled their windows."


@contextmanager
def _switch(by: str | None) -> Iterator["Switch"]:
    from lowtide.models.switching import Switch

    with opened() as (settings, database, now):
        yield Switch(settings, database, actor(by), now)


@app.command("list", epilog="Example: lowtide models list --json")
def list_(as_json: JsonOption = False) -> None:
    """Show the models that are kept, and which are in service."""
    from lowtide.models.switching import listing

    with transaction() as (connection, _):
        listed = listing(connection)
    if as_json:
        show_json(listed)
    else:
        rows = ((m.id, m.name, m.role, m.bytes and f"{m.bytes / 1e6:,.1f}") for m in listed)
        show_table(("id", "name", "role", "MB"), rows)


@app.command(epilog="Example: lowtide models activate mine")
def activate(model: Annotated[str, _WHICH], by: ByOption = None) -> None:
    """Score and alert with this model. It is copied, so its folder may then be moved."""
    with _switch(by) as switch:
        show(f"Active: {switch.activate(model)}")
    say(_HELD)


@app.command(epilog="Example: lowtide models rollback")
def rollback(by: ByOption = None) -> None:
    """Return to the model that was active before."""
    with _switch(by) as switch:
        show(f"Active: {switch.roll_back()}")
    say(_HELD)


@app.command(epilog="Example: lowtide models shadow mine")
def shadow(
    model: Annotated[str | None, _WHICH] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the shadow run.")] = False,
    by: ByOption = None,
) -> None:
    """Score each closed day with this model as well, without alerting."""
    if stop == bool(model):
        raise LowtideError("Give a model to run in shadow, or --stop.")
    with _switch(by) as switch:
        if model:
            show(f"In shadow: {switch.shadow(model)}")
        else:
            switch.stop_shadow()
            show("The shadow run has ended. `lowtide models compare` still shows it.")


@app.command(epilog="Example: lowtide models compare")
def compare(as_json: JsonOption = False) -> None:
    """Show how each shadow model has scored beside the active one."""
    from store.models import comparisons

    with transaction() as (connection, _):
        found = comparisons(connection)
    if as_json:
        show_json(found)
        return
    if not found:
        say("No day has closed with a model in shadow yet. See `lowtide models shadow`.")
        return
    show_table(
        ("shadow", "active", "accounts", "days", "both high", "only shadow", "only active"),
        (
            (
                c.shadow,
                c.active,
                c.accounts,
                c.days,
                c.both_high,
                c.only_shadow_high,
                c.only_active_high,
            )
            for c in found
        ),
    )


@app.command(epilog="Example: lowtide models remove 3f9c2a7e5d1b8c40")
def remove(model: Annotated[str, typer.Argument(metavar="ID")], by: ByOption = None) -> None:
    """Delete the copy of a model that is not in service. Its scores stay."""
    with _switch(by) as switch:
        switch.remove(model)
    show(f"Removed {model}.")
