"""Pipelines in several processes, for replays that one interpreter cannot keep up with.

A pipeline keeps nothing between batches, so any process may take any batch. Accounts are dealt into
lanes, and a lane has one batch in flight at a time, which keeps each account's events in order.
"""

import multiprocessing
import os
import signal
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache, partial
from itertools import chain, islice
from multiprocessing.synchronize import Barrier

import torch

from detectors.model import Model
from detectors.records.days import WINDOW_DAYS, Windows
from detectors.records.errors import LowtideError
from detectors.records.events import Event
from store import timelines
from store.accounts import Account
from store.database import Database
from stream.pipeline import Outcome, Pipeline
from stream.pipeline.closing import OnClosed

_LANES_A_WORKER = 2
"""With more lanes than workers, one busy account does not leave the others idle."""
_TICK_ACCOUNTS = 200

_Closed = list[tuple[Sequence[tuple[Account, date]], Windows]]
_Job = Future[tuple[Outcome, _Closed]]


@dataclass(frozen=True)
class Workers:
    """Processes that each hold the model."""

    pool: ProcessPoolExecutor
    count: int


@contextmanager
def start_workers(load: Callable[[], Model], count: int) -> Iterator[Workers]:
    """Start `count` processes, and wait until each has called `load`, which must pickle."""
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    threads = max(1, torch.get_num_threads() // count)
    pool = ProcessPoolExecutor(count, context, _Process.start, (context.Barrier(count), threads))
    try:
        for loading in [pool.submit(_Process.load, load) for _ in range(count)]:
            loading.result()
        yield Workers(pool, count)
    except BrokenProcessPool:
        raise LowtideError(
            "A worker process ended without warning. Each holds the model, so try fewer workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


class SharedPipeline:
    """What a replay needs of a `Pipeline`, done by workers. The results are the same."""

    def __init__(self, database: Database, workers: Workers, on_closed: OnClosed | None) -> None:
        """`on_closed` is called in this process, with windows that have no words."""
        self.database = database
        self._workers = workers
        self._on_closed = on_closed

    def stream(
        self, batches: Iterable[Sequence[Event]], clock: Callable[[Sequence[Event]], datetime]
    ) -> Iterator[Outcome]:
        lanes = self._workers.count * _LANES_A_WORKER
        running: dict[int, _Job] = {}
        remaining = iter(batches)
        while taken := list(islice(remaining, lanes)):
            dealt: dict[int, list[Event]] = {}
            for event in chain.from_iterable(taken):
                dealt.setdefault(zlib.crc32(event.account.encode()) % lanes, []).append(event)
            for lane, events in sorted(dealt.items()):
                if lane in running:
                    yield self._finish(running[lane])
                work = partial(Pipeline.process, events=events, now=clock(events))
                running[lane] = self._submit(work)
        yield from map(self._finish, running.values())

    def tick(self, now: datetime, *, including_today: bool) -> Outcome:
        with self.database.transaction() as connection:
            due = timelines.due(connection, now, window_days=WINDOW_DAYS)
        tick = partial(Pipeline.tick, now=now, including_today=including_today)
        parts = min(len(due), max(self._workers.count, len(due) // _TICK_ACCOUNTS))
        outcome = Outcome()
        for first in range(0, parts, self._workers.count):
            wave = range(first, min(parts, first + self._workers.count))
            for job in [self._submit(partial(tick, due=due[part::parts])) for part in wave]:
                outcome.add(self._finish(job))
        return outcome

    def _submit(self, work: Callable[[Pipeline], Outcome]) -> _Job:
        listening = self._on_closed is not None
        return self._workers.pool.submit(_Process.run, self.database.conninfo, listening, work)

    def _finish(self, job: _Job) -> Outcome:
        outcome, closed = job.result()
        if self._on_closed:
            for days, windows in closed:
                self._on_closed(days, windows)
        return outcome


class _Process:
    """What runs inside a worker."""

    everyone: Barrier
    model: Model
    connect = staticmethod(lru_cache(1)(Database))

    @classmethod
    def start(cls, everyone: Barrier, threads: int) -> None:
        cls.everyone = everyone
        torch.set_num_threads(threads)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends the pool
        threading.Thread(target=cls.end_with_parent, daemon=True).start()

    @staticmethod
    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    @classmethod
    def load(cls, load: Callable[[], Model]) -> None:
        cls.everyone.wait()  # so that no worker takes two of these calls and leaves another none
        cls.model = load()

    @classmethod
    def run(
        cls, conninfo: str, listening: bool, work: Callable[[Pipeline], Outcome]
    ) -> tuple[Outcome, _Closed]:
        closed: _Closed = []

        def keep(days: Sequence[tuple[Account, date]], windows: Windows) -> None:
            closed.append((days, replace(windows, words=None)))

        pipeline = Pipeline(cls.connect(conninfo), cls.model, on_closed=keep if listening else None)
        return work(pipeline), closed
