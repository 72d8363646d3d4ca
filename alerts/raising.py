"""Turns the policy's decisions and urgent statements into alerts and notices."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import msgspec

from alerts.payloads import AlertBody, AlertData, Evidence, WeightedDay, stable_id
from alerts.policy import Episode, Severity, Turn
from detectors.records.events import Post
from detectors.records.scores import Change, Reasons, Theme
from store import alerts, outbox
from store.accounts import Account
from store.database import Connection
from store.timelines import Timeline

URGENT_GROUP = timedelta(hours=3)
"""Statements this close to an urgent alert that no one has seen yet do not notify again."""
URGENT_HISTORY = timedelta(hours=72)
"""An older statement in an account's history goes on the queue but notifies no one."""


def record_turn(
    connection: Connection,
    account: Account,
    timeline: Timeline,
    *,
    episode: Episode,
    turn: Turn,
    day: int,
    risk: float,
    reasons: Reasons,
    now: datetime,
) -> None:
    """Write what happened to `episode` when `day` closed."""
    local_day = date.fromordinal(day)
    day_end = datetime.combine(local_day, time(23, 59, 59, fold=1), account.zone).astimezone(UTC)
    data = AlertData(
        alert=stable_id("alr", account.ref, episode.opened_on),
        account=account.ref,
        severity=episode.severity,
        risk=None if turn is Turn.QUIET else round(risk, 4),
        risk_days=tuple(
            WeightedDay(date.fromordinal(day - risky.days_ago), round(risky.weight, 3))
            for risky in reasons.risk_days
        ),
        day=local_day,
        themes=reasons.themes,
        changes=tuple(  # the last digits of a sum of floats depend on the batching
            Change(c.measure, round(c.usual, 6), round(c.recent, 6), round(c.deviations, 2))
            for c in reasons.changes
        ),
        evidence=Evidence(reasons.posts, reasons.active_days),
    )
    body = AlertBody(turn, day_end, data)
    notice = _notice(account, body)
    if timeline.live_since is None:
        notice = replace(notice, state="held")
    elif turn is Turn.QUIET and (timeline.last_post_day or 0) > day:
        notice = replace(notice, state="history")  # they are already back

    if turn is Turn.QUIET:
        alerts.mark_quiet(connection, data.alert, day_end)
    elif turn is Turn.RESOLVED:
        alerts.mark_resolved(connection, data.alert, day_end)
    else:
        _queue(connection, account, body, risk, now)
    outbox.add(connection, notice, now)


def record_statement(
    connection: Connection,
    account: Account,
    timeline: Timeline,
    *,
    post: Post,
    certainty: float,
    now: datetime,
) -> bool:
    """Raise an urgent alert for a statement of self-harm.

    False if it joined a recent one, or raised its own ahead of its post.
    """
    alert_id = stable_id("alr", account.ref, post.at.astimezone(UTC), post.id)
    if alerts.exists(connection, alert_id):
        return False
    history_ends = min(now - URGENT_HISTORY, timeline.live_since or now)
    is_history = post.at < history_ends
    # A statement that must be told never joins one that was not.
    earliest = post.at - URGENT_GROUP if is_history else max(post.at - URGENT_GROUP, history_ends)
    if alerts.join_urgent(connection, account.id, earliest, post.at + URGENT_GROUP):
        return False
    day = post.created_at.astimezone(account.zone).date()
    data = AlertData(
        alert=alert_id,
        account=account.ref,
        severity=Severity.URGENT,
        risk=round(certainty, 4),
        risk_days=(WeightedDay(day, 1.0),),
        day=day,
        themes=(Theme("self_harm", 1),),
        changes=(),
        evidence=Evidence(posts=1, active_days=1),
    )
    body = AlertBody(Turn.OPENED, post.at.astimezone(UTC), data)
    notice = _notice(account, body)
    if is_history:
        notice = replace(notice, state="history")
    _queue(connection, account, body, certainty, now)
    outbox.add(connection, notice, now)
    return True


def _queue(
    connection: Connection, account: Account, body: AlertBody, risk: float, now: datetime
) -> None:
    alerts.raise_(
        connection,
        body.data.alert,
        account.id,
        severity=body.data.severity.value,
        risk=risk,
        evidence=msgspec.json.encode(body.data).decode(),
        at=body.timestamp,
        now=now,
    )


def _notice(account: Account, body: AlertBody) -> outbox.Notice:
    return outbox.Notice(
        id=stable_id("msg", body.data.alert, body.type, body.timestamp),
        type=body.type.value,
        body=msgspec.json.encode(body).decode(),
        happened_at=body.timestamp,
        account_id=account.id,
        alert_id=body.data.alert,
        severity=body.data.severity.value,
    )
