"""A person's handles, and the order in which their events may go on.

A post closes its account's earlier days. So it waits until every handle of the person has been
read up to the start of its day: history comes first, from all platforms. The wait has a limit,
and a post that waits is checked for urgency meanwhile.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from itertools import islice

from msgspec import structs

from detectors.records.days import WINDOW_DAYS
from detectors.records.events import Delete, Event, Post, Reply
from store.accounts import Account
from store.cursors import Attempt, Fetched, Progress
from store.handles import Handle
from stream.sources.platform import Found
from stream.times import EARLIEST

_OVERLAP = timedelta(hours=1)
"""A poll that goes by time looks this far behind the last, for posts that were indexed late."""


@dataclass(eq=False)
class Followed:
    """A handle, with what was read from it and not yet handed on."""

    handle: Handle
    account: Account
    progress: Progress
    """It is ahead of `stored` while events wait."""
    attempt: Attempt
    stored: tuple[Progress, Attempt]
    due: datetime
    being_read: bool = False
    read_at: datetime = EARLIEST
    """When this process began its last poll that worked."""
    counts: tuple[int, int] | None = None
    pending: dict[tuple[type, str, datetime | None], Found] = field(default_factory=dict)
    checked: int = 0
    """How many of the pending events were checked for urgency as they waited."""
    needs: datetime = EARLIEST
    """The start of the latest day that a pending event falls in."""
    waiting_since: datetime | None = None
    excused_through: datetime = EARLIEST
    """Events that need no more than this have given up waiting for the handle."""
    stream_position: int | None = None
    """Of the first pending event that came by the stream."""
    erasing: bool = False
    """All that the handle has handed on is to be deleted."""

    @property
    def waits(self) -> bool:
        return bool(self.pending) or self.erasing

    def since(self, now: datetime, *, whole_window: bool) -> datetime:
        """Where a poll starts: after an outage, however long, where the last one ended."""
        start = self._day_start(now, days_back=WINDOW_DAYS - 1)
        if through := self.progress.read_through:
            start = min(start, through - _OVERLAP) if whole_window else through - _OVERLAP
        return max(start, self.account.consent_from)

    def add(self, found: Found, now: datetime) -> None:
        event = found.event
        if not isinstance(event, Delete):
            if event.created_at < self.since(now, whole_window=True):
                return  # backdated, as an imported post is
            if self.account.lapse(event.created_at):
                return
            self.needs = max(self.needs, min(self._day_start(event.at), now))
        self.waiting_since = self.waiting_since or now
        version = event.edited_at if isinstance(event, Post) else None
        self.pending.setdefault((type(event), event.id, version), found)

    def fresh(self, held: Mapping[str, Fetched]) -> Iterator[Found]:
        """The pending events that were not handed on before."""
        for found in self.pending.values():
            event, old = found.event, held.get(found.event.id)
            edited_at = event.edited_at if isinstance(event, Post) else None
            newer = old and edited_at and edited_at > (old.edited_at or EARLIEST)
            if old is None or newer or isinstance(event, Delete):
                yield found
        if self.erasing:
            for id in sorted({*held, *(found.event.id for found in self.pending.values())}):
                yield Found(Delete(self.handle.stable_id, id), id)

    def handed_on(self) -> None:
        self.pending, self.checked, self.needs, self.erasing = {}, 0, EARLIEST, False
        self.waiting_since = self.stream_position = None

    def _day_start(self, moment: datetime, days_back: int = 0) -> datetime:
        day = moment.astimezone(self.account.zone).date() - timedelta(days_back)
        return datetime.combine(day, time(), self.account.zone)


def must_wait(person: list[Followed], now: datetime, longest: timedelta) -> bool:
    """Whether the person's events wait for one of their handles, which is then read first."""
    needs, waiting = max(each.needs for each in person), False
    for each in person:
        attempt, read_through = each.attempt, each.progress.read_through or EARLIEST
        if max(each.read_at, read_through, each.excused_through) >= needs or attempt.hidden:
            continue
        behind_since = attempt.behind_since or now
        each.attempt = replace(attempt, behind_since=behind_since)
        if not (attempt.problem or each.being_read):
            each.due = EARLIEST
        # A post on its own stream means that its platform is back, however long it was down.
        if each.being_read or now - (each.waiting_since or behind_since) < longest:
            waiting = True
        else:
            each.excused_through = needs
    return waiting


def in_order(person: list[Followed], fresh: Mapping[Followed, list[Found]]) -> list[Event]:
    """The person's events under the operator's reference, oldest first and deletions last."""
    events = [_named(found.event, each, person) for each in person for found in fresh.get(each, ())]
    return sorted(events, key=lambda event: (event.at is None, event.at or EARLIEST, event.id))


def unchecked(followed: Followed, person: list[Followed]) -> list[Post]:
    """The handle's pending posts that are yet to be checked for urgency, as they will go on."""
    found = islice(followed.pending.values(), followed.checked, None)
    events = (_named(event, followed, person) for event, _ in found)
    return sorted((event for event in events if isinstance(event, Post)), key=lambda post: post.at)


def _named(event: Event, followed: Followed, person: list[Followed]) -> Event:
    ref, platform = followed.account.ref, followed.handle.platform
    own = {each.handle.stable_id for each in person if each.handle.platform == platform}

    def node(stable_id: str) -> str:
        return ref if stable_id in own else f"{platform}:{stable_id}"

    changes: dict[str, object] = {"account": ref, "source": platform}
    if isinstance(event, Reply):
        changes |= {"sender": node(event.sender), "recipient": node(event.recipient)}
    elif isinstance(event, Post):
        changes["reply_to"] = event.reply_to and node(event.reply_to)
        if followed.counts:
            changes["followers"], changes["following"] = followed.counts
    return structs.replace(event, **changes)
