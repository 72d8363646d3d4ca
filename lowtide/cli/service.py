"""`lowtide run`, and its parts for running apart."""

from typing import Annotated

import typer

from alerts.amounts import tally
from detectors.records.errors import LowtideError
from lowtide.cli.terminal import say

app = typer.Typer()

PortOption = Annotated[
    int | None,
    typer.Option(
        "--metrics-port",
        min=0,
        max=65535,
        metavar="PORT",
        help="Serve /healthz, /livez and /metrics here. A part that runs apart serves none unless "
        "this is given.",
    ),
]


@app.command(epilog="Example: LOWTIDE_KAFKA=localhost:9092 lowtide run")
def run(
    once: Annotated[
        bool, typer.Option("--once", help="Do what is due now, deliveries included, and exit.")
    ] = False,
    metrics_port: PortOption = None,
) -> None:
    """Monitor: the whole service on one machine, starting again any part that dies."""
    from lowtide.database.connection import connect
    from lowtide.feeds.feeding import kafka_options
    from lowtide.service import logs, parts, scheduling, supervising
    from lowtide.settings import load_settings

    settings = load_settings()
    if once:
        logs.silence()
        with connect(settings) as database:
            done = scheduling.run_once(settings, database)
        for job, counts in done.items():
            if counts:
                say(f"{job.capitalize()}: {tally(counts)}.")
        if not any(done.values()):
            say("Nothing was due.")
        if done["deliveries"]["unrouted"]:
            say("Some alerts have nowhere to go. They wait for `lowtide webhooks add URL`.")
        return
    if settings.kafka:
        kafka_options(settings)  # a certificate that cannot be read fails here, once
    port = settings.metrics_port if metrics_port is None else metrics_port
    with parts.running(settings, "supervisor", port=port, wait=False) as part:
        supervising.supervise(part, supervising.commands(settings))


@app.command(epilog="Example: LOWTIDE_KAFKA=localhost:9092 lowtide worker")
def worker(metrics_port: PortOption = None) -> None:
    """Read posts from Kafka and score them. Run up to one for each partition."""
    from lowtide.feeds.feeding import kafka_options
    from lowtide.service import parts, working
    from lowtide.settings import load_settings

    settings = load_settings()
    options = kafka_options(settings)
    with working.sure_to_exit(), parts.running(settings, "worker", port=metrics_port) as part:
        working.serve(settings, options, part)


@app.command(epilog="Example: lowtide dispatcher")
def dispatcher(metrics_port: PortOption = None) -> None:
    """Deliver alerts, and retry those that fail. Any number may run."""
    from lowtide.service import dispatching, parts
    from lowtide.settings import load_settings

    settings = load_settings()
    with parts.running(settings, "dispatcher", port=metrics_port) as part:
        dispatching.dispatcher(settings, part.database).run(part.stop, part.beat)


@app.command(epilog="Example: lowtide scheduler --metrics-port 9464")
def scheduler(metrics_port: PortOption = None) -> None:
    """Close each account's days as they end, and erase what is too old. Any number may run."""
    from lowtide.service import parts, scheduling
    from lowtide.settings import load_settings

    settings = load_settings()
    with parts.running(settings, "scheduler", port=metrics_port) as part:
        scheduling.serve(settings, part)


@app.command(epilog="Example: LOWTIDE_DATABASE_URL=postgresql://lowtide@db/lowtide lowtide migrate")
def migrate() -> None:
    """Bring the database's schema up to date, and make the Kafka topic if there is none."""
    from lowtide.database.connection import connect
    from lowtide.feeds.feeding import ensure_topic
    from lowtide.service import logs
    from lowtide.settings import load_settings

    settings = load_settings()
    logs.silence()
    with connect(settings):
        say("The database is up to date.")
    if settings.kafka:
        ensure_topic(settings)
        say(f"The topic {settings.kafka_topic} is ready.")


@app.command(epilog="Example: lowtide restore lowtide-monday.zip --yes && lowtide rewind")
def rewind() -> None:
    """Have the workers read all that the Kafka topic still holds, as after restoring a backup.

    Nothing doubles, and no one who has withdrawn comes back.
    """
    from lowtide.feeds.feeding import kafka_options
    from lowtide.service import logs
    from lowtide.settings import load_settings
    from stream.kafka.topic import Topic

    logs.silence()
    with Topic(kafka_options(load_settings())) as topic:
        offsets = topic.offsets().items()
        # A group that is behind the topic's start stays there, so that the loss is still noticed.
        starts = {partition: each.start for partition, each in offsets if not each.expired}
        if starts and not topic.commit(starts):
            raise LowtideError("Workers are running. Stop them, wait ten seconds, and try again.")
    say(f"The workers will read {sum(each.end - each.start for _, each in offsets):,} messages.")
