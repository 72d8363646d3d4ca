"""Runs the live sources, in one process at a time: the others stand by."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from datetime import datetime, timedelta

from alerts import routing
from lowtide.feeds import platforms, source_states
from lowtide.feeds.feeding import open_sink, wall_clock
from lowtide.service.parts import Part
from lowtide.settings import Settings
from store.database import Connection, Database, Unavailable
from store.lease import lease
from stream.ingest import Sink
from stream.sources.follower import Follower, FollowOptions
from stream.sources.polling import Source

_LEASE = "sources"
_STEP_SECONDS = 1
_RETRY_SECONDS = 2
_log = logging.getLogger(__name__)


def serve(settings: Settings, part: Part) -> None:
    """Follow, or stand by, until told to stop."""
    sources = platforms.sources(settings, stop=part.stop)
    # The sink has no patience: an outage may have cost the lease, which each step checks.
    with open_sink(settings, part.database) as sink:
        while not part.stop.is_set():
            part.beat()
            with lease(part.database, _LEASE) as held:
                part.problem, part.detail["standby"] = None, not held()
                if held():
                    _log.info("following")
                    follower = new_follower(settings, part.database, sink, sources, beat=part.beat)
                    with closing(follower):
                        while held() and not part.stop.is_set():
                            _step(follower, part)
            part.stop.wait(_RETRY_SECONDS)


def poll_once(settings: Settings, database: Database) -> Counter[str]:
    """Poll each handle once, unless another process is following them."""
    within = timedelta(minutes=settings.once_minutes)
    with lease(database, _LEASE) as held, open_sink(settings, database) as sink:
        if not held():
            return Counter()
        sources = platforms.sources(settings)
        with closing(new_follower(settings, database, sink, sources, within=within)) as follower:
            follower.once()
    return +follower.done


def new_follower(
    settings: Settings,
    database: Database,
    sink: Sink,
    sources: Mapping[str, Source],
    *,
    within: timedelta = timedelta(minutes=5),
    clock: Callable[[], datetime] = wall_clock,
    beat: Callable[[], None] = lambda: None,
) -> Follower:
    """`within` is how long its reports on the sources' health hold."""
    started = False

    def barred(connection: Connection) -> dict[str, str]:
        nonlocal started
        started = started or routing.has_urgent_route(connection)
        return source_states.barred(settings, connection, started=started)

    options = FollowOptions(
        batch_size=settings.batch_size,
        longest_wait=timedelta(minutes=settings.source_wait_minutes),
        report_within=within,
    )
    return Follower(database, sink, sources, barred, options, clock=clock, beat=beat)


def _step(follower: Follower, part: Part) -> None:
    part.beat()
    try:
        follower.step()
    except Unavailable as error:
        if not part.problem:
            _log.warning("outage_began", extra={"cause": str(error)})
        part.problem = str(error)
        part.stop.wait(_RETRY_SECONDS)
    else:
        part.problem = None
        follower.wake.wait(_STEP_SECONDS)
