"""The pipeline made to last: it waits out outages, and sets aside an event that breaks it."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from detectors.records.events import Event, Post
from store import health
from store.database import Connection, Database, Unavailable
from stream import decoding, faults, rejects
from stream.patience import Patience, T

if TYPE_CHECKING:
    from stream.pipeline import Outcome, Pipeline

_MODEL_CHECK_SECONDS = 5
_SOURCES = frozenset({"archive", "bluesky", "mastodon", "x"})
"""Any other source counts as `other`: the field is free text, and must not reach a metric."""


class Intake:
    """Feeds the live pipeline from one thread. The model is loaded when it is first needed."""

    def __init__(
        self,
        database: Database,
        refresh: Callable[["Pipeline | None"], "Pipeline"],
        clock: Callable[[], datetime],
        patience: Patience,
        beat: Callable[[], None] = lambda: None,
    ) -> None:
        """`refresh` is given the pipeline in use, and returns one with the models in service.

        `beat` is called at each step of progress.
        """
        self.database = database
        self.clock = clock
        self.patience = patience
        self.loaded: Pipeline | None = None
        self._refresh = refresh
        self._beat = beat

    def pipeline(self) -> "Pipeline":
        pipeline = self.patience(lambda: self._refresh(self.loaded))
        if pipeline is not self.loaded:
            self.loaded, now = pipeline, self.clock()
            self.transact(lambda c: health.report(c, health.MODEL, now, detail=self.describe()))
        return pipeline

    def describe(self) -> dict[str, object]:
        """The detail of a heartbeat that names the model in use."""
        if not self.loaded:
            return {}
        model = self.loaded.model
        return {"model": f"{model.name} ({model.id})", "device": str(model.device)}

    def feed(self, batches: Iterable[Sequence[Event]]) -> Iterator["Outcome"]:
        """Yield each batch's outcome once it is committed, reading the next one meanwhile."""
        source = _Source(batches)
        while source.has_more():
            pipeline = self.pipeline()
            started = time.monotonic()
            try:
                some = source.until(started + _MODEL_CHECK_SECONDS)
                for outcome in pipeline.stream(some, lambda _: self.clock()):
                    self._count(source.unfinished[0], outcome, time.monotonic() - started)
                    source.unfinished.popleft()
                    yield outcome
                    started = time.monotonic()
            except Exception:
                # A batch that is fed again changes nothing, so start over from the first in doubt.
                while source.unfinished:
                    yield self.take(source.unfinished.popleft())

    def take(self, events: Sequence[Event]) -> "Outcome":
        """Commit one batch, but for any event that cannot be processed."""
        started = time.monotonic()
        outcome = self._halving(self.pipeline(), events)
        self._count(events, outcome, time.monotonic() - started)
        return outcome

    def count(self, outcome: "Outcome", extra: dict[tuple[str, str], float] | None = None) -> None:
        """Add an outcome to the totals that the metrics show."""
        amounts: dict[tuple[str, str], float] = dict(extra or {})
        amounts |= {("done", name): count for name, count in outcome.done.items()}
        amounts |= {("skipped", name): count for name, count in outcome.skipped.items()}
        self.transact(lambda connection: health.add_totals(connection, amounts))

    def transact(self, action: Callable[[Connection], T]) -> T:
        """Run `action` in a transaction, again after an outage."""

        def attempt() -> T:
            with self.database.transaction() as connection:
                return action(connection)

        self._beat()
        return self.patience(attempt)

    def _count(self, events: Sequence[Event], outcome: "Outcome", seconds: float) -> None:
        newest: dict[str, datetime] = {}
        for event in events if outcome.done["posts"] else ():
            if isinstance(event, Post):
                source = event.source or "archive"
                source = source if source in _SOURCES else "other"
                newest[source] = max(event.created_at, newest.get(source, event.created_at))
        extra = {(health.NEWEST_POST, source): at.timestamp() for source, at in newest.items()}
        self.count(outcome, extra | {("batches", "count"): 1, ("batches", "seconds"): seconds})

    def _halving(self, pipeline: "Pipeline", events: Sequence[Event]) -> "Outcome":
        """Halve a batch that fails, in order, until the events to blame stand alone."""
        self._beat()
        try:
            return self.patience(lambda: pipeline.process(events, self.clock()))
        except Unavailable:
            raise
        except Exception as error:
            if not events:
                raise
            detail = faults.describe(error)
        if len(events) > 1:
            outcome = self._halving(pipeline, events[: len(events) // 2])
            outcome.add(self._halving(pipeline, events[len(events) // 2 :]))
            return outcome
        # If this raises too, the fault is the model's or the device's and not the event's.
        pipeline.model.reader.read(["A plain sentence."])
        reject = rejects.Reject(decoding.encode(events[0]), rejects.FAILED, detail)
        self.patience(lambda: rejects.record(self.database, [reject], self.clock()))
        outcome = self._halving(pipeline, [])
        outcome.done["events"] += 1
        outcome.skipped[rejects.FAILED] += 1
        return outcome


class _Source:
    """Batches, with those handed out and not yet committed, and its own failure kept apart."""

    def __init__(self, batches: Iterable[Sequence[Event]]) -> None:
        self.unfinished: deque[Sequence[Event]] = deque()
        self._batches = iter(batches)
        self._ended = False
        self._error: Exception | None = None

    def has_more(self) -> bool:
        if self._error:
            raise self._error
        return not self._ended

    def until(self, deadline: float) -> Iterator[Sequence[Event]]:
        while not self._ended and time.monotonic() < deadline:
            try:
                self.unfinished.append(next(self._batches))
            except StopIteration:
                self._ended = True
            except Exception as error:
                self._ended, self._error = True, error
            else:
                yield self.unfinished[-1]
