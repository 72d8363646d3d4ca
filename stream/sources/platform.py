"""What a platform provides, and how it fails. No message names a handle, a server or a token."""

import threading
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Protocol

from detectors.records.errors import LowtideError
from detectors.records.events import Event, Post
from stream.unreadable import LeftOut, Unreadable

MAX_PAGES = 100
"""Of one reading. What lies further back is not read."""
MAX_POSTS = 20_000
MAX_CHARACTERS = 20_000_000


@dataclass(frozen=True)
class Clock:
    now: Callable[[], datetime]
    sleep: Callable[[threading.Event, float], object] = threading.Event.wait
    """Waits for some seconds, or until the event is set."""


class Failure(LowtideError):
    """A request that may work later."""

    def __init__(
        self,
        message: str,
        *,
        down: bool = False,
        status: int | None = None,
        until: datetime | None = None,
    ) -> None:
        """`down` means that the host would fail other handles too, and `until` is its own word."""
        super().__init__(message)
        self.down = down
        self.status = status
        self.until = until


class Hidden(Failure):
    """The platform answers, and does not show the account."""

    def __init__(self, message: str, *, erase: bool = False) -> None:
        """`erase` means that the posts already held must go too."""
        super().__init__(message)
        self.erase = erase


@dataclass(frozen=True)
class Profile:
    stable_id: str
    text: str
    """What the person can write there: the display name and the bio."""


class Found(NamedTuple):
    """An event under the platform's ids for people, and with an id that no other platform has."""

    event: Event
    key: str
    """What the platform looks this version up by."""


@dataclass
class Batch:
    found: list[Found] = field(default_factory=list)
    position: str | None = None
    counts: tuple[int, int] | None = None
    """Followers and following, where posts do not carry them."""
    unreadable: Counter[str] = field(default_factory=Counter)
    _size: int = 0

    def add(self, parse: Callable[..., Found], *arguments: object) -> None:
        """Take one record, whose fault must not cost the rest."""
        try:
            found = parse(*arguments)
        except LeftOut:
            return
        except Unreadable as error:
            self.unreadable[error.reason] += 1
            return
        self.found.append(found)
        self._size += len(found.event.text) if isinstance(found.event, Post) else 0
        if len(self.found) > MAX_POSTS or self._size > MAX_CHARACTERS:
            raise Failure("The server sent more than one person can have written.")

    def reaches(self, since: datetime) -> bool:
        """Whether a reading that goes backwards has passed `since`."""
        last = self.found[-1].event if self.found else None
        return isinstance(last, Post) and last.created_at < since


class Platform(Protocol):
    """Each method raises `Failure`. Calls for one host come from one thread at a time."""

    def host(self, stable_id: str) -> str:
        """The same for all handles that share a rate limit."""

    def resolve(self, handle: str) -> Profile: ...

    def profile(self, stable_id: str) -> Profile: ...

    def read(self, stable_id: str, since: datetime, position: str | None) -> Batch:
        """All public posts after `position`, or else from `since` on. It may return more."""

    def gone(self, stable_id: str, keys: Collection[str]) -> set[str]:
        """The keys of the posts that the platform says are no longer there, or some of them."""


def strange() -> Failure:
    return Failure("The answer does not have the documented form.")
