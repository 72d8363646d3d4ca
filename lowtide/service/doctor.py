"""Checks of the set-up, each of which says what it found and how to mend it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

from alerts import routing
from alerts.amounts import counted
from detectors.records.days import WINDOW_DAYS
from lowtide.database.connection import connect
from lowtide.feeds.feeding import kafka_options
from lowtide.models.loading import live_pipeline, load_model
from lowtide.settings import Settings
from store import endpoints, health
from store.database import Database
from stream import faults

Result = Literal["ok", "warning", "failed"]
_Found = Iterator[tuple[Result, str]]

_LOW_DISK = 2**30
_HOUR_MS = 3_600_000


@dataclass(frozen=True)
class Finding:
    check: str
    result: Result
    message: str


def examine(settings: Settings) -> list[Finding]:
    """Make every check that can be made: one that fails stops only those that depend on it."""
    findings: list[Finding] = []
    databases: list[Database] = []

    def run(check: str, found: Callable[[], _Found]) -> None:
        try:
            for result, message in found():
                findings.append(Finding(check, result, message))
        except Exception as error:
            findings.append(Finding(check, "failed", faults.describe(error)))

    def open_database() -> _Found:
        databases.append(stack.enter_context(connect(settings)))
        with databases[0].transaction() as connection:
            version = health.server_version(connection)
        kind = "Postgres" if settings.database_url else "Embedded Postgres"
        yield "ok", f"{kind} {version}, with the schema up to date."

    def open_model() -> _Found:
        model = live_pipeline(settings, databases[0]).model if databases else load_model(settings)
        model.reader.read(["A plain sentence."])
        yield "ok", f"{model.name} ({model.id}) loads and reads."

    with ExitStack() as stack:
        run("home", lambda: _home(settings))
        run("database", open_database)
        run("broker", lambda: _broker(settings))
        run("model", open_model)
        run("device", lambda: _device(settings))
        if databases:
            run("endpoints", lambda: _endpoints(databases[0]))
    return findings


def _home(settings: Settings) -> _Found:
    free = shutil.disk_usage(settings.scratch).free
    yield "warning" if free < _LOW_DISK else "ok", f"{settings.home}, {free / 2**30:.1f} GiB free."
    if settings.home.stat().st_mode & 0o022:
        yield "warning", "Other users can change this folder. Run chmod 700 on it."


def _broker(settings: Settings) -> _Found:
    if not settings.kafka:
        yield "ok", "None is set, so posts go straight into the pipeline."
        return
    from stream.kafka.topic import Topic

    options = kafka_options(settings)
    with Topic(options) as topic:
        if not (offsets := topic.offsets()):
            yield "ok", f"{settings.kafka} answers. The topic is made on first use."
            return
        configuration = topic.configuration()
    lag = sum(len(each.waiting) for each in offsets.values())
    yield "ok", f"{options.topic} on {settings.kafka}: {len(offsets)} partitions, lag {lag:,}."
    if "compact" in configuration["cleanup.policy"]:
        yield "failed", "Compaction keeps one post of each account. Set cleanup.policy=delete."
    hours = int(configuration["retention.ms"]) / _HOUR_MS
    if not 0 <= hours <= WINDOW_DAYS * 24:
        yield "failed", "The topic keeps post text for longer than the window. Set retention.ms."
    elif hours != options.retention_hours:
        yield "warning", f"The topic keeps events for {hours:g} h, not {options.retention_hours} h."
    if options.sasl and not options.tls:
        yield "warning", "Posts and the SASL exchange travel in the clear. Set LOWTIDE_KAFKA_TLS."


def _device(settings: Settings) -> _Found:
    import torch

    from detectors.reader import choose_device

    device = choose_device(settings.device)
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        yield "ok", f"{device}: {torch.cuda.get_device_name(device)}, {free / 2**30:.1f} GiB free."
    else:
        yield "ok", f"{device}, {counted(torch.get_num_threads(), 'thread')}."


def _endpoints(database: Database) -> _Found:
    with database.transaction() as connection:
        known = endpoints.load(connection).values()
        routed = routing.has_urgent_route(connection)
    for each in known:
        if each.disabled_at or each.failing_since:
            yield "failed", f"{each.name}: {each.problem}"
        elif each.delivered_at:
            yield (
                "ok",
                f"{each.name} last took a message at {each.delivered_at:%Y-%m-%d %H:%M} UTC.",
            )
        else:
            yield "ok", f"{each.name} has had no message yet. Try `lowtide webhooks test`."
    if not routed:
        yield "warning", "Urgent alerts have no route. Run `lowtide webhooks add URL`."
