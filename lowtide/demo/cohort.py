"""The invented cohort as a stream of events, the same on every run."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from math import prod
from random import Random

from msgspec.structs import replace

from detectors.records.events import Delete, Event, Post, Reply
from lowtide.demo.cast import DAYS, SCRIPTS, Person, Phase, Script
from lowtide.demo.deck import Deck, pools
from store.accounts import zone_of

__all__ = ["DAYS", "Person", "events", "people"]

# Shares of everyday posts.
_REPLIES = 0.2
_HEADLINES = 0.1
_GENERAL = 0.4
_EDITED = 0.006
_DELETED = 0.006

_CONTACTS = 12
_CRISIS_TIME = timedelta(hours=15, minutes=40)

_Timed = tuple[datetime, Event]


def people() -> list[Person]:
    """The thirty people, with what a sound monitor should raise for each."""
    return [script.person for script in SCRIPTS]


def events(last_day: date) -> list[Event]:
    """Everything they do in the 120 days that end on `last_day`, in time order.

    A story's days are the person's local days. Nothing falls outside the 120 days in UTC either,
    so a cohort that ended yesterday holds no event from the future.
    """
    first_day = last_day - timedelta(days=DAYS - 1)
    start = datetime.combine(first_day, time(), UTC)
    end = start + timedelta(days=DAYS)
    timed = [pair for script in SCRIPTS for pair in _Author(script, first_day).live()]
    timed.sort(key=lambda pair: pair[0])
    return [event for at, event in timed if start <= at < end]


class _Author:
    """Plays one script. Seeded by account, so a change to one person leaves the rest alone."""

    def __init__(self, script: Script, first_day: date) -> None:
        self._script = script
        self._account = script.person.account
        self._zone = zone_of(script.person.timezone)
        self._first_day = first_day
        self._rng = Random(self._account)
        self._deck = Deck(self._rng)
        self._ids = (f"{self._account}-{number}" for number in count(1))
        self._followers = round(self._rng.lognormvariate(5.3, 0.8))
        self._following = self._rng.randint(60, 400)
        self._contacts = [f"{self._account}-contact-{n}" for n in range(_CONTACTS)]

    def live(self) -> Iterator[_Timed]:
        for day in range(DAYS):
            yield from self._day(day)
            self._followers += self._rng.choice((-1, 0, 0, 0, 1, 1))

    def _day(self, day: int) -> Iterator[_Timed]:
        script, rng = self._script, self._rng
        phases = [phase for phase in script.phases if phase.start <= day < phase.end]
        hours = next((phase.hours for phase in phases if phase.hours), script.hours)
        sociability = prod(phase.sociability for phase in phases)
        rate = script.rate * prod(phase.pace for phase in phases)

        for _ in range(self._how_many(rate)):
            at = self._moment(day, hours)
            if post := self._phase_post(day, at, phases):
                yield at, post
            elif post := self._everyday_post(day, at, sociability):
                yield at, post
                # On the edge days the post itself may fall outside the span.
                if 0 < day < DAYS - 1:
                    yield from self._second_thoughts(post)
        if day == script.crisis_day:
            at = self._at(day, _CRISIS_TIME)
            yield at, self._post(at, pools()["crisis"][0])
        if script.edges:
            for _ in range(self._how_many(rate * sociability / 3)):
                at = self._moment(day, script.hours)
                sender, other = rng.sample(self._contacts, 2)
                # Some replies pass between contacts, which gives the network its triangles.
                recipient = self._account if rng.random() < 0.7 else other
                yield at, Reply(self._account, next(self._ids), at, sender, recipient)

    def _phase_post(self, day: int, at: datetime, phases: list[Phase]) -> Post | None:
        for phase in phases:
            if phase.pool is None or self._rng.random() >= phase.share:
                continue
            if text := self._deck.deal(phase.pool, day):
                return self._post(at, text, repost=phase.repost)
        return None

    def _everyday_post(self, day: int, at: datetime, sociability: float) -> Post | None:
        script, rng = self._script, self._rng
        choices = rng.sample(script.topics, len(script.topics))
        if not script.own_voice:
            if rng.random() < _REPLIES * sociability and (text := self._deck.deal("replies", day)):
                return self._post(at, text, reply_to=rng.choice(self._contacts))
            if rng.random() < _HEADLINES and (text := self._deck.deal("headlines", day)):
                link = f"https://news.example/{rng.randrange(10_000, 100_000)}"
                return self._post(at, f"{text} {link}", repost=rng.random() < 0.6)
            choices.insert(0 if rng.random() < _GENERAL else len(choices), "general")
        for pool in choices:
            if text := self._deck.deal(pool, day):
                return self._post(at, text)
        return None

    def _second_thoughts(self, post: Post) -> Iterator[_Timed]:
        """Now and then, an edit or a deletion a few minutes after the post."""
        at = post.created_at + timedelta(minutes=self._rng.randint(2, 45))
        roll = self._rng.random()
        if roll < _DELETED:
            yield at, Delete(self._account, post.id, deleted_at=at)
        elif roll < _DELETED + _EDITED and not post.repost:
            yield at, replace(post, text=f"{post.text} 🙂", edited_at=at)

    def _post(
        self, at: datetime, text: str, *, repost: bool = False, reply_to: str | None = None
    ) -> Post:
        return Post(
            self._account,
            next(self._ids),
            at,
            text,
            repost=repost,
            reply_to=reply_to,
            lang=self._script.lang,
            followers=self._followers,
            following=self._following,
        )

    def _how_many(self, rate: float) -> int:
        """A binomial count with mean `rate`: some days are busy and some are empty."""
        return sum(self._rng.random() < rate / 10 for _ in range(10))

    def _moment(self, day: int, hours: tuple[int, int]) -> datetime:
        """A time on the local day. Hours past 24 wrap to that same day's small hours."""
        seconds = self._rng.randrange(hours[0] * 3600, hours[1] * 3600) % 86_400
        return self._at(day, timedelta(seconds=seconds))

    def _at(self, day: int, clock: timedelta) -> datetime:
        midnight = datetime.combine(self._first_day + timedelta(days=day), time(), self._zone)
        return (midnight + clock).astimezone(UTC)
