"""`lowtide backup` and `lowtide restore`."""

from pathlib import Path
from typing import Annotated

import typer

from alerts.amounts import some_of
from lowtide.cli.actor import ByOption, YesOption, actor, make_sure
from lowtide.cli.opening import opened
from lowtide.cli.terminal import say

app = typer.Typer()

_NAMED = 20


@app.command(epilog="Example: lowtide backup /mnt/backups/lowtide-monday.zip")
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file to write.")],
    by: ByOption = None,
) -> None:
    """Save the database to a file. The monitor may keep running."""
    from lowtide.database.backups import back_up

    with opened() as (settings, database, now):
        back_up(settings, database, file, actor=actor(by), now=now)
    say(f"Wrote {file}. It holds posts and secrets, and is not encrypted: keep it safe.")


@app.command(epilog="Example: lowtide restore /mnt/backups/lowtide-monday.zip --yes")
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file from `lowtide backup`.")],
    yes: YesOption = False,
    by: ByOption = None,
) -> None:
    """Replace the database with a backup. People who have withdrawn stay withdrawn."""
    from alerts.wording import local_time
    from lowtide.database import backups

    make_sure(yes, "This replaces every post, score, alert and note with those in the backup.")
    with opened() as (settings, database, now):
        done = backups.restore(settings, database, file, actor=actor(by), now=now)
    say(f"Restored the backup of {local_time(done.made_at)}.")
    if done.register_was_empty:
        say(
            "No withdrawal is on record here. If anyone has withdrawn since the backup, set "
            "LOWTIDE_WITHDRAWALS to the folder that records it before you start the monitor."
        )
    else:
        say(f"Left out because they have withdrawn since: {done.withdrawn_again:,}.")
    if done.not_in_backup:
        say(f"Not in the backup, so enrol them again: {some_of(done.not_in_backup, _NAMED)}.")
