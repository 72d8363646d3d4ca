"""`lowtide accounts link`, `confirm` and `unlink`."""

from typing import Annotated

import typer

from lowtide.cli.actor import ByOption, actor
from lowtide.cli.enrolment import Account
from lowtide.cli.opening import opened, transaction
from lowtide.cli.terminal import JsonOption, say, show, show_json

commands = typer.Typer()

_Platform = Annotated[str, typer.Argument(metavar="PLATFORM", help="bluesky, mastodon or x.")]
_Handle = Annotated[
    str, typer.Argument(metavar="HANDLE", help="The handle, or a link to its profile.")
]


@commands.command(epilog="Example: lowtide accounts link s-104 bluesky kit.bsky.social")
def link(
    account: Account,
    platform: _Platform,
    handle: _Handle,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Look a handle up, add it to an account and print its code. It is inactive until confirmed."""
    from lowtide.people import linking, profiles

    with opened() as (settings, database, now):
        linked = profiles.link(
            settings, database, account, platform, handle, actor=actor(by), now=now
        )
    if as_json:
        show_json(linked)
    elif linked.code:
        show(linked.code)
        say(
            f"{linked.handle} is not read yet. Ask the person to put this code in their bio "
            f"within {linking.CODE_LIFE.days} days, then run `lowtide accounts confirm`."
        )
    else:
        say(f"{linked.handle} is already confirmed.")


@commands.command(epilog="Example: lowtide accounts confirm s-104 bluesky kit.bsky.social")
def confirm(
    account: Account,
    platform: _Platform,
    handle: _Handle,
    checked: Annotated[
        str | None,
        typer.Option(metavar="HOW", help="In place of the code: how you made sure it is theirs."),
    ] = None,
    by: ByOption = None,
) -> None:
    """Make a handle active, by the code in its profile or by a check that is recorded."""
    from lowtide.people import linking, profiles

    name = actor(by)
    with opened() as (settings, database, now):
        if checked is None:
            linked = profiles.confirm(
                settings, database, account, platform, handle, actor=name, now=now
            )
        else:
            with database.transaction() as connection:
                linked = linking.linked(connection, account, platform, handle)
                linking.confirm_by_staff(connection, linked, checked, actor=name, now=now)
    say(f"{linked.handle} is confirmed for {account}.")


@commands.command(epilog="Example: lowtide accounts unlink s-104 bluesky kit.bsky.social")
def unlink(account: Account, platform: _Platform, handle: _Handle, by: ByOption = None) -> None:
    """Stop following a handle. Posts that were already read stay until they leave the window."""
    from lowtide.people import linking

    with transaction() as (connection, now):
        linked = linking.linked(connection, account, platform, handle)
        linking.unlink(connection, linked, actor=actor(by), now=now)
    say(f"{linked.handle} is no longer linked.")
