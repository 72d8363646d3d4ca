"""`lowtide set-aside`: messages that could not be read or processed."""

from typing import Annotated

import typer

from alerts.amounts import tally
from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.opening import opened, transaction
from lowtide.cli.terminal import JsonOption, say, show_json, show_table

app = typer.Typer(
    name="set-aside",
    help="List, retry or discard messages that could not be read or processed.",
    no_args_is_help=True,
)

Ids = Annotated[
    list[int] | None,
    typer.Argument(metavar="ID", min=1, max=2**63 - 1, help="Ids from `lowtide set-aside list`."),
]
ReasonOption = Annotated[
    str | None, typer.Option("--reason", metavar="REASON", help="Those with this reason.")
]
AllOption = Annotated[bool, typer.Option("--all", help="Every one.")]


@app.command("list", epilog="Example: lowtide set-aside list --reason bad_json")
def list_(
    reason: ReasonOption = None,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="Show the newest so many.")] = 100,
    as_json: JsonOption = False,
) -> None:
    """List them with their reasons. Their content is never shown."""
    from store import set_aside

    with transaction() as (connection, _):
        entries = set_aside.entries(connection, reason=reason, limit=limit)
    if as_json:
        show_json(entries)
    elif not entries:
        say("Nothing is set aside.")
    else:
        show_table(
            ("id", "at (UTC)", "account", "origin", "bytes", "kept", "reason", "detail"),
            (
                (
                    *(each.id, f"{each.set_aside_at:%Y-%m-%d %H:%M}", each.account, each.origin),
                    *(each.size, "yes" if each.can_retry else "no", each.reason, each.detail),
                )
                for each in entries
            ),
        )


@app.command(epilog="Example: lowtide set-aside retry --reason failed")
def retry(
    ids: Ids = None, reason: ReasonOption = None, every: AllOption = False, by: ByOption = None
) -> None:
    """Feed them again, oldest first. One that fails again stays set aside."""
    from lowtide.feeds import setting_aside
    from lowtide.service import logs

    _require_choice(ids, reason, every)
    logs.silence()
    with opened() as (settings, database, now):
        chosen = setting_aside.choose(database, ids, reason)
        counts = setting_aside.retry(settings, database, chosen, actor(by), now)
    say(f"Fed {counts.pop('fed', 0):,} of {len(chosen):,} again.")
    if counts:
        raise LowtideError(
            f"Still set aside: {tally(counts)}. Feed them from their source, or discard them."
        )


@app.command(epilog="Example: lowtide set-aside discard 12 13")
def discard(
    ids: Ids = None, reason: ReasonOption = None, every: AllOption = False, by: ByOption = None
) -> None:
    """Forget them for good."""
    from lowtide.feeds import setting_aside

    _require_choice(ids, reason, every)
    with opened() as (_, database, now):
        chosen = setting_aside.choose(database, ids, reason)
        setting_aside.discard(database, chosen, actor(by), now)
    say(f"Discarded {len(chosen):,}.")


def _require_choice(ids: list[int] | None, reason: str | None, every: bool) -> None:
    if not (ids or reason or every):
        raise LowtideError("Say which: their ids from `lowtide set-aside list`, --reason or --all.")
