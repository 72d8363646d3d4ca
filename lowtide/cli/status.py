"""`lowtide status` and `lowtide doctor`: is it working, and is it set up to?"""

from collections import Counter
from datetime import UTC, datetime

import typer

from alerts.amounts import duration
from detectors.records.errors import LowtideError
from lowtide.cli.terminal import JsonOption, show, show_json, show_table

app = typer.Typer()


@app.command(epilog="Example: lowtide status || echo 'The monitor needs attention'")
def status(as_json: JsonOption = False) -> None:
    """Show whether the monitor is working. Exits with 1 if it is not."""
    from lowtide.database.connection import connect
    from lowtide.service import health, logs
    from lowtide.settings import load_settings

    settings, now = load_settings(), datetime.now(UTC)
    logs.silence()
    found = health.Health()
    try:
        with connect(settings) as database:
            found = health.check(settings, database, now)
    except LowtideError as error:
        found.fail(str(error))
    if settings.kafka:
        health.ask_broker(found, settings)
    if as_json:
        show_json(found)
        raise typer.Exit(0 if found.healthy else 1)

    def ago(moment: datetime | None) -> str:
        return f"{duration(now - moment)} ago" if moment else "never"

    parts = Counter(
        f"{each.part} (by run --once)" if each.instance == "once" else each.part
        for each in found.parts
    )
    lag = "unknown" if found.lag is None else f"{found.lag:,} messages"
    oldest = f", the oldest from {ago(found.oldest_undelivered)}" if found.undelivered else ""
    lines = {
        "Running": ", ".join(name + f" x{n}" * (n > 1) for name, n in parts.items()) or "nothing",
        "Lag": lag if settings.kafka else "none: Kafka is not used",
        "Newest post": ", ".join(
            f"{name} {ago(source.newest_post_at)}" for name, source in found.sources.items()
        )
        or "none yet",
        "Undelivered": f"{found.undelivered:,}{oldest}",
        "Set aside": f"{sum(found.set_aside.values()):,}",
        "Last tick": ago(found.last_tick),
        "Model": found.model or "not loaded yet",
        "Device": found.device or "not chosen yet",
    }
    show("Healthy." if found.healthy else "UNHEALTHY.")
    for problem in found.problems:
        show(f"Problem: {problem}")
    for warning in found.warnings:
        show(f"Warning: {warning}")
    show()
    for name, value in lines.items():
        show(f"{name:<13}{value}")
    raise typer.Exit(0 if found.healthy else 1)


@app.command(epilog="Example: lowtide doctor --json")
def doctor(as_json: JsonOption = False) -> None:
    """Check the set-up: home, database, broker, model, device and endpoints.

    It sends nothing to an endpoint. Exits with 1 if a check fails.
    """
    from lowtide.service import logs
    from lowtide.service.doctor import examine
    from lowtide.settings import load_settings

    settings = load_settings()
    logs.silence()
    findings = examine(settings)
    if as_json:
        show_json(findings)
    else:
        rows = ((each.check, each.result, each.message) for each in findings)
        show_table(("check", "result", "detail"), rows)
    raise typer.Exit(int(any(each.result == "failed" for each in findings)))
