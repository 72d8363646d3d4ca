"""`lowtide demo`: the whole monitor on invented people."""

import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.records.errors import LowtideError
from lowtide.cli.replay import OutOption, report
from lowtide.cli.terminal import progress, say, show, show_json, show_table

if TYPE_CHECKING:
    from lowtide.settings import Settings
    from store.database import Database

app = typer.Typer()


@app.command(epilog="Example: lowtide demo --serve")
def demo(
    out: OutOption = Path("lowtide-demo"),
    cohort: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            file_okay=False,
            help="Only write the invented posts.jsonl and accounts.csv here, for other commands.",
        ),
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Then serve the staff console on them, until Ctrl-C.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The console's port; 0 takes a free one.")
    ] = 0,
) -> None:
    """Replay invented people, and deliver their alerts to a local receiver."""
    from lowtide.demo.running import run_demo, write_cohort
    from lowtide.models.loading import load_model
    from lowtide.settings import load_settings
    from store.database import open_scratch

    if cohort and serve:
        raise LowtideError("Give --cohort or --serve, not both.")
    if cohort:
        write_cohort(cohort, datetime.now(UTC))
        say(f"Wrote {cohort / 'posts.jsonl'} and {cohort / 'accounts.csv'}.")
        return
    settings = load_settings()
    say("Replaying four months of invented people. The first run downloads the encoder (90 MB).")
    model = load_model(settings)
    with open_scratch(settings.scratch) as database:
        with progress("Replaying", "events") as on_progress:
            summary, bodies = run_demo(settings, database, model, out, on_progress)
        show(f"A local receiver verified the signatures of {len(bodies)} webhooks:")
        show()
        show_table(
            ("day", "account", "event", "severity", "risk", "risk days"),
            [
                (
                    body.data.day,
                    body.data.account,
                    body.type.value,
                    body.data.severity.value,
                    None if body.data.risk is None else f"{body.data.risk:.2f}",
                    ", ".join(f"{risky.day:%m-%d}" for risky in body.data.risk_days),
                )
                for body in bodies
            ],
        )
        for body in bodies[:1]:
            show()
            show("The first, as it arrived:")
            show_json(body, indent=None)
        show()
        report(summary, out)
        if serve:
            _serve(settings, database, port)


def _serve(settings: "Settings", database: "Database", port: int) -> None:
    from lowtide.demo import touring

    with database.transaction() as connection:
        touring.furnish(connection, datetime.now(UTC))
    with touring.console(settings, database, port) as link, suppress(KeyboardInterrupt):
        say("")
        say("The console is ready. This link signs you in once. Ctrl-C stops it and erases it all.")
        show(link)
        threading.Event().wait()
