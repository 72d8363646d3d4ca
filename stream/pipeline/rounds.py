"""Decides what each event of a batch does, exactly as if the events had come one at a time.

A round applies its events and then closes days. An event that reaches back into a day which its
round closes, or that concerns a post already in the round, starts that account's next round. So a
closing score never sees what arrived after it, whatever the batch size. Posts in time order
always make one round.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime

from detectors.records.days import WINDOW_DAYS
from detectors.records.events import Delete, Event, Post
from store.accounts import Account
from store.posts import Key, Version
from store.timelines import Timeline


@dataclass(slots=True)
class Item:
    """An event from a consenting account, placed in the account's own time."""

    account: Account
    event: Event
    date: date | None
    """The local day of the post or edge. A deletion has none."""
    seconds: int
    """Since local midnight; -1 if the zone is unknown."""
    clock: int | None
    """The local day, as an ordinal, on which the event happened. It closes the days before."""
    nodes: tuple[int, int] | None
    """Who replied to whom."""
    row: int = -1
    """Where a post is among its batch's readings."""


@dataclass(slots=True)
class Round:
    items: list[Item] = field(default_factory=list)
    replaced: list[Key] = field(default_factory=list)
    """Posts and edges already held that the items edit or delete."""
    closes: dict[int, int] = field(default_factory=dict)
    """For each account in the round, the day through which it is closed afterwards."""
    starts: dict[int, int] = field(default_factory=dict)
    """For each account that was never heard from, the day before its first event."""


def place(account: Account, event: Event) -> Item:
    zone = account.zone
    if isinstance(event, Delete):
        clock = event.deleted_at.astimezone(zone).toordinal() if event.deleted_at else None
        return Item(account, event, None, -1, clock, None)
    local = event.created_at.astimezone(zone)
    clock = local.toordinal()
    seconds = local.hour * 3600 + local.minute * 60 + local.second if account.timezone else -1
    if isinstance(event, Post):
        nodes = (0, _node(account, event.reply_to)) if event.reply_to else None
        if event.edited_at:
            clock = max(clock, event.edited_at.astimezone(zone).toordinal())
    else:
        nodes = (_node(account, event.sender), _node(account, event.recipient))
    return Item(account, event, local.date(), seconds, clock, nodes)


def _node(account: Account, name: str) -> int:
    if name == account.ref:
        return 0
    digest = hashlib.blake2b(name.encode(), digest_size=8, key=account.salt).digest()
    return int.from_bytes(digest, signed=True)


@dataclass(slots=True)
class _Progress:
    closed: int | None
    closed_before_round: int | None
    round: int = 0


def plan(
    items: Iterable[Item],
    timelines: Mapping[int, Timeline],
    held: dict[Key, Version],
    skipped: Counter[str],
) -> list[Round]:
    """Sort the items that change anything into rounds, and count the others in `skipped`.

    `held` is what the store has under the items' keys; it is updated as the items would.
    """
    rounds: list[Round] = []
    progress = {id_: _Progress(t.closed_through, t.closed_through) for id_, t in timelines.items()}
    round_of: dict[Key, int] = {}
    for item in items:
        account_id, event = item.account.id, item.event
        key = (account_id, event.id)
        state = progress.get(account_id) or progress.setdefault(account_id, _Progress(None, None))
        old = held.get(key)
        day = item.date.toordinal() if item.date else None
        edited_at = event.edited_at if isinstance(event, Post) else None
        closed = state.closed
        if item.clock is not None and (closed is not None or day is not None):
            closed = item.clock - 1 if closed is None or item.clock > closed else closed
        if reason := _reason_to_skip(old, day, edited_at, closed):
            skipped[reason] += 1
            continue

        while len(rounds) <= state.round + 1:
            rounds.append(Round())
        if closed is not None:
            if state.closed is None:
                state.closed_before_round = rounds[state.round].starts[account_id] = closed
            state.closed = rounds[state.round].closes[account_id] = closed
        reaches_back = (
            closed is not None
            and closed != state.closed_before_round
            and (
                (day is not None and day <= closed)
                or (old is not None and old.day is not None and old.day <= closed)
            )
        )
        if reaches_back or round_of.get(key) == state.round:
            state.round += 1
            state.closed_before_round = closed
            if closed is not None:
                rounds[state.round].closes[account_id] = closed

        rounds[state.round].items.append(item)
        if old is not None:
            rounds[state.round].replaced.append(key)
        round_of[key] = state.round
        if day is not None:
            held[key] = Version(day, edited_at, deleted=False)
        else:
            held[key] = Version(old.day if old and _is_kept(old.day, closed) else None, None, True)
    return [round_ for round_ in rounds if round_.items or round_.closes]


def may_repeat(item: Item, timelines: Mapping[int, Timeline]) -> bool:
    """A post from after its account's last day with a post cannot be one that is held."""
    timeline = timelines.get(item.account.id)
    last = timeline.last_post_day if timeline else None
    return bool(last and item.date and item.date.toordinal() <= last)


def drop_repeats(
    items: Iterable[Item],
    timelines: Mapping[int, Timeline],
    held: Mapping[Key, Version],
    skipped: Counter[str],
) -> list[Item]:
    """Spare the encoder what `plan` is sure to skip, whatever is committed in the meantime."""
    kept = []
    for item in items:
        event, reason = item.event, None
        if isinstance(event, Post) and item.date:
            day, timeline = item.date.toordinal(), timelines.get(item.account.id)
            old = held.get((item.account.id, event.id))
            same_post = old if old and old.day in (day, None) else None
            closed = timeline.closed_through if timeline else None
            reason = _reason_to_skip(same_post, day, event.edited_at, closed)
        if reason:
            skipped[reason] += 1
        else:
            kept.append(item)
    return kept


def _reason_to_skip(
    old: Version | None, day: int | None, edited_at: datetime | None, closed: int | None
) -> str | None:
    if old is not None and _is_kept(old.day, closed):
        if old.deleted:
            return "duplicate" if day is None else "deleted"
        newer = edited_at is not None and (old.edited_at is None or edited_at > old.edited_at)
        if day is not None and not newer:
            return "duplicate"
    return None if _is_kept(day, closed) else "too_old"


def _is_kept(day: int | None, closed_through: int | None) -> bool:
    return day is None or closed_through is None or day >= first_kept(closed_through)


def first_kept(closed_through: int) -> int:
    """The oldest day in the window of the open day."""
    return closed_through + 2 - WINDOW_DAYS
