"""One poll of a handle: what is new, and now and then what was edited or deleted."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from detectors.records.events import Delete
from store.cursors import Fetched, Progress
from stream.sources.platform import Batch, Found, Platform

_INDEXING = timedelta(minutes=2)
"""How long a post may take to show in an answer. A poll vouches only for the time before."""
_SETTLED = timedelta(hours=1)
"""A newer post may have come by the stream and be unknown to the API, without being deleted."""


@dataclass(frozen=True, kw_only=True)
class Poll:
    stable_id: str
    began_at: datetime
    since: datetime
    progress: Progress
    held: Mapping[str, Fetched] | None
    """With these the whole window is read again, and compared with them."""


def read(platform: Platform, poll: Poll) -> tuple[Batch, Progress]:
    """Raises `Failure`, and then nothing that was read counts."""
    old = poll.progress
    position = old.position if poll.held is None else None
    batch = platform.read(poll.stable_id, poll.since, position)
    seen = {found.event.id for found in batch.found}
    if position is None:
        batch.found = [each for each in batch.found if (each.event.at or poll.since) >= poll.since]

    # A listing can leave out a post that is still there, and a deletion is for good: so ask.
    missing = {
        post.key: post.id
        for post in (poll.held or {}).values()
        if post.id not in seen and poll.since <= post.created_at < poll.began_at - _SETTLED
    }
    gone = platform.gone(poll.stable_id, missing)
    batch.found += [Found(Delete(poll.stable_id, missing[key]), key) for key in sorted(gone)]
    more_may_be_gone = 0 < len(gone) < len(missing)

    return batch, Progress(
        batch.position or old.position,
        poll.began_at - _INDEXING,
        old.rechecked_at if poll.held is None or more_may_be_gone else poll.began_at,
    )
