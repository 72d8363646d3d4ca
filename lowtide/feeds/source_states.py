"""Which live sources may run, and how each stands. It asks only the database."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from alerts import routing
from lowtide.settings import Settings
from store import approvals, cursors, handles, health
from store.approvals import Approval
from store.cursors import Attempt, Progress
from store.database import Connection
from store.handles import PLATFORMS
from store.health import Heartbeat

_NO_ROUTE = "It does not start until urgent alerts have a route. Run `lowtide webhooks add URL`."
_NOT_RUNNING = "It is not running. Start `lowtide run`."


@dataclass(frozen=True)
class HandleState:
    account: str
    handle: str
    read_through: datetime | None
    problem: str | None


@dataclass(frozen=True)
class SourceState:
    platform: str
    state: str
    """`off`, `idle` with no handle to follow, `running` or `failing`."""
    problem: str | None
    seen_at: datetime | None
    faults: dict[str, int]
    approval: Approval | None
    handles: list[HandleState]


def x_barred(settings: Settings, connection: Connection) -> str | None:
    """Why X may not be asked about anyone, or None if it may."""
    approval = approvals.latest(connection)
    if not (approval and approval.reference):
        return (
            "X is off: its terms forbid inferring health without its written approval, whatever "
            "the person agreed to. Record that approval with `lowtide sources approve`."
        )
    return None if settings.x_bearer_token else "X is off: set LOWTIDE_X_BEARER_TOKEN."


def barred(settings: Settings, connection: Connection, *, started: bool = False) -> dict[str, str]:
    """Why each platform that may not be read may not.

    Sources that have `started` go on without a route: their alerts wait, and show in the queue.
    """
    routed = started or routing.has_urgent_route(connection)
    reasons = {} if routed else dict.fromkeys(PLATFORMS, _NO_ROUTE)
    return reasons | ({"x": why} if (why := x_barred(settings, connection)) else {})


def unreported(
    settings: Settings, connection: Connection, beats: Iterable[Heartbeat], now: datetime
) -> dict[str, str]:
    """The problem of each source that has handles to follow, and no report that still holds."""
    alive = {beat.part for beat in beats if beat.expires_at > now}
    silent = [
        name
        for name in PLATFORMS
        if health.SOURCE_PREFIX + name not in alive and handles.active(connection, name, now)
    ]
    reasons = barred(settings, connection) if silent else {}
    return {name: reasons.get(name, _NOT_RUNNING) for name in silent}


def describe(settings: Settings, connection: Connection, now: datetime) -> list[SourceState]:
    beats = {beat.part: beat for beat in health.heartbeats(connection)}
    silent = unreported(settings, connection, beats.values(), now)
    reasons, stored = barred(settings, connection), cursors.load(connection)
    faults = health.totals(connection).get(cursors.FAULTS, {})
    states = []
    for name in PLATFORMS:
        followed = []
        for each in handles.active(connection, name, now):
            progress, attempt = stored.get((name, each.handle), (Progress(), Attempt()))
            state = HandleState(each.account, each.handle, progress.read_through, attempt.problem)
            followed.append(state)
        beat = beats.get(health.SOURCE_PREFIX + name)
        reported = beat.problem if beat and beat.expires_at > now else None
        problem = silent.get(name) or reported or (None if followed else reasons.get(name))
        if problem:
            word = "off" if problem == reasons.get(name) else "failing"
        else:
            word = "running" if followed else "idle"
        own = {
            label.partition(":")[2]: int(count)
            for label, count in faults.items()
            if label.startswith(f"{name}:")
        }
        approval = approvals.latest(connection) if name == "x" else None
        seen_at = beat.seen_at if beat else None
        states.append(SourceState(name, word, problem, seen_at, own, approval, followed))
    return states
