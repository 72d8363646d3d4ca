"""`lowtide audit`: who did what."""

import json
from datetime import timedelta
from typing import Annotated

import typer

from lowtide.cli.opening import transaction
from lowtide.cli.terminal import JsonOption, say, show_json, show_table

app = typer.Typer()


@app.command(epilog="Example: lowtide audit --action evidence --days 30")
def audit(
    account: Annotated[str | None, typer.Option(metavar="ID", help="About this person.")] = None,
    actor: Annotated[str | None, typer.Option(metavar="NAME", help="By this person.")] = None,
    action: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as consent, or alert.closed.")
    ] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="In the last so many days.")
    ] = None,
    limit: Annotated[
        int, typer.Option(min=0, max=10**9, help="The latest so many; 0 for all.")
    ] = 100,
    as_json: JsonOption = False,
) -> None:
    """Show the audit log: consent, looks at evidence, alert actions and changes to settings."""
    from store.audit import entries

    with transaction() as (connection, now):
        since = now - timedelta(days=days) if days else None
        found = entries(
            connection,
            account=account,
            actor=actor,
            action=action,
            since=since,
            limit=limit or None,
        )
    if as_json:
        show_json(found)
    elif found:
        show_table(
            ("time (utc)", "by", "action", "account", "alert", "detail"),
            (
                (
                    *(f"{each.at:%Y-%m-%d %H:%M:%S}", each.actor, each.action),
                    *(each.account, each.alert),
                    " ".join(
                        f"{name}={json.dumps(value, ensure_ascii=False)}"
                        for name, value in each.detail.items()
                        if value is not None
                    ),
                )
                for each in found
            ),
        )
    else:
        say("No entry matches.")
    if found and len(found) == limit:
        say(f"These are the latest {limit:,}. Use --limit 0 for all.")
