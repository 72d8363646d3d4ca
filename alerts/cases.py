"""All that staff read before they make a call. Each look is audited."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from itertools import compress

import msgspec
import numpy as np

from alerts import queue
from alerts.policy import Episode, Severity
from alerts.queue import Alert
from alerts.raising import URGENT_GROUP
from detectors.records import tallies
from detectors.records.baseline import usual_hours
from detectors.records.days import WINDOW_DAYS
from detectors.records.readings import SYMPTOMS
from detectors.records.scores import Thresholds
from store import accounts, audit, casework, consent, days, history, models, people, timelines
from store.casework import Note
from store.database import Connection
from store.people import Person, Point
from store.standing import Groups

HISTORY_DAYS = 90
RECENT_DAYS = 14
MAX_POSTS = 200
SHOWN_STRENGTH = 0.5
"""A symptom this strong on a day, or in a post, counts as having shown."""


@dataclass(frozen=True)
class Day:
    day: date
    watched: bool
    """False outside consent and where the monitor has not yet read: no posts then means nothing."""
    posts: int
    symptoms: dict[str, float]
    """For each PHQ-9 symptom, about how many posts told of it as the writer's own and current."""


@dataclass(frozen=True)
class Hours:
    """Shares of posts in each three local hours from midnight. None where not known."""

    recent: tuple[float, ...] | None
    usual: tuple[float, ...] | None


@dataclass(frozen=True)
class Profile:
    person: Person
    risks: tuple[Point, ...]
    """The last 90 days."""
    thresholds: Thresholds | None
    """None until a day has closed."""
    in_episode: bool
    days: tuple[Day, ...]
    """The last 28, oldest first."""
    hours: Hours
    alerts: tuple[Alert, ...]
    """Latest first."""
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Case:
    alert: Alert
    status: str
    profile: Profile


@dataclass(frozen=True)
class EvidencePost:
    day: date
    created_at: datetime
    source: str | None
    urgent: bool
    symptoms: tuple[str, ...]
    text: str = field(repr=False)


@dataclass(frozen=True)
class Evidence:
    posts: tuple[EvidencePost, ...]
    """In time order. Of more than `MAX_POSTS`, those with the strongest symptoms."""
    left_out: int
    days_gone: tuple[date, ...]
    """Risk days whose posts were deleted, have left the window, or are not yet stored."""
    stand_ins: bool
    """Every risk day of the episode is gone, so `posts` are those still held that show symptoms."""


def case(
    connection: Connection, alert_id: str, *, actor: str, now: datetime, groups: Groups = None
) -> Case:
    alert = _open(connection, alert_id, groups, now)
    audit.record(connection, actor=actor, action="alert.viewed", now=now, alert_id=alert.id)
    return Case(alert, alert.status(now), _profile(connection, alert.account_id, now))


def profile(
    connection: Connection, ref: str, *, actor: str, now: datetime, groups: Groups = None
) -> Profile:
    account_id = consent.account_id(connection, ref, groups)
    audit.record(connection, actor=actor, action="account.viewed", now=now, account_id=account_id)
    return _profile(connection, account_id, now)


def evidence(
    connection: Connection, alert_id: str, *, actor: str, now: datetime, groups: Groups = None
) -> Evidence:
    """The person's own posts on the alert's risk days. Commit before showing them to anyone."""
    alert = _open(connection, alert_id, groups, now)
    risk_days = {risky.day for risky in alert.evidence.risk_days}
    is_urgent = alert.severity is Severity.URGENT
    span = (alert.opened_at - URGENT_GROUP, alert.opened_at + URGENT_GROUP) if is_urgent else None
    held = casework.readings(connection, alert.account_id, risk_days, span)
    gone = tuple(sorted(risk_days - {post.day for post in held}))
    if stand_ins := not held and not is_urgent:
        window = [now.date() - timedelta(ago) for ago in range(-1, WINDOW_DAYS)]
        held = casework.readings(connection, alert.account_id, window)
    strongest, left_out = _strongest(held, telling_only=stand_ins)
    shown = [
        EvidencePost(
            post.day, post.created_at, post.source, post.urgent, strongest[post.id], post.text
        )
        for post in casework.posts(connection, alert.account_id, strongest)
    ]
    audit.record(
        connection,
        actor=actor,
        action="evidence.viewed",
        now=now,
        alert_id=alert.id,
        detail={"posts": len(shown)},
    )
    return Evidence(tuple(shown), left_out, gone, stand_ins and bool(shown))


def _open(connection: Connection, alert_id: str, groups: Groups, now: datetime) -> Alert:
    """A statement that joined an urgent alert after this look would be closed with it, unread."""
    alert = queue.find(connection, alert_id, groups)
    if alert.severity is not Severity.URGENT:
        return alert
    casework.end_group(connection, alert.id, now)
    return queue.find(connection, alert.id, groups)


def _strongest(
    held: Sequence[casework.PostReading], *, telling_only: bool
) -> tuple[dict[str, tuple[str, ...]], int]:
    """The symptoms of each post that is to be shown, by its id, and how many are left out."""
    packed = b"".join(post.tallies for post in held)
    rows = np.frombuffer(packed, "<i2").reshape(len(held), len(tallies.TALLIES))
    urgent = np.array([post.urgent for post in held], np.bool_)
    showing = tallies.symptom_strengths(rows).round(2) >= SHOWN_STRENGTH
    order = np.argsort(-(urgent + tallies.symptom_strength(rows)), kind="stable")
    if telling_only:
        order = order[(urgent | showing.any(1))[order]]
    chosen = {held[n].id: tuple(compress(SYMPTOMS, showing[n])) for n in order[:MAX_POSTS]}
    return chosen, len(order) - len(chosen)


def _profile(connection: Connection, account_id: int, now: datetime) -> Profile:
    person = people.by_id(connection, [account_id], now)[account_id]
    account = accounts.find(connection, [person.account])[person.account]
    timeline = timelines.load(connection, [account_id]).get(account_id)
    model_id = history.latest_model(connection, account_id)

    first = person.today(now).toordinal() - WINDOW_DAYS + 1
    sums = np.zeros((WINDOW_DAYS, len(tallies.TALLIES)), np.int32)
    keys, packed = days.load(connection, [account_id])
    for (_, day), row in zip(keys, days.unpack(packed).tallies, strict=True):
        if 0 <= day - first < WINDOW_DAYS:
            sums[day - first] = row
    read_through = (timeline.closed_through or 0) + 1 if timeline else 0
    if timeline and timeline.state == "quiet":  # its days stop closing once the window is empty
        read_through = first + WINDOW_DAYS
    calendar = []
    for ordinal, row in enumerate(sums, first):
        day_, posts = date.fromordinal(ordinal), int(row[tallies.COLUMN["posts"]])
        noon = datetime.combine(day_, time(), account.zone) + timedelta(hours=12)
        watched = posts > 0 or (ordinal <= read_through and account.lapse(noon) is None)
        calendar.append(Day(day_, watched, posts, _symptoms(row)))

    recent = tallies.posting_hours(sums[-RECENT_DAYS:]).sum(0)
    baseline = timeline.baseline if timeline else b""
    usual = usual_hours(np.frombuffer(baseline, "<f8")) if baseline else None
    return Profile(
        person=person,
        risks=people.risks(connection, [person], now, HISTORY_DAYS)[account_id],
        thresholds=models.thresholds(connection, model_id) if model_id else None,
        in_episode=bool(timeline and msgspec.json.decode(timeline.episode, type=Episode).is_open),
        days=tuple(calendar),
        hours=Hours(
            tuple((recent / recent.sum()).tolist()) if recent.any() else None,
            None if usual is None else tuple(usual.tolist()),
        ),
        alerts=queue.of_account(connection, account_id),
        notes=tuple(casework.notes(connection, account_id)),
    )


def _symptoms(row: tallies.Tallies) -> dict[str, float]:
    return dict(zip(SYMPTOMS, tallies.symptom_strengths(row).round(2).tolist(), strict=True))
