"""Reading archives into one sequence that does not depend on the order of the input."""

import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec

from detectors.records.errors import LowtideError
from detectors.records.events import Event, Post
from stream.archives import sorting
from stream.archives.paths import read_paths
from stream.archives.reading import Reading, ReadOptions, Report, SetAside

_PROGRESS_EVERY = 4096

# An event is sorted as bytes: its time, its id, NUL, and the event itself. Positive big-endian
# doubles sort as their bytes do and tell microseconds apart, and no id holds NUL.
_pack_time = struct.Struct(">d").pack
_NO_TIME = _pack_time(0)
_encode = msgspec.msgpack.Encoder().encode
_decode: Callable[[bytes], Event] = msgspec.msgpack.Decoder(Event).decode


def _record(event: Event) -> bytes:
    at = event.at
    time = _pack_time(at.timestamp()) if at else _NO_TIME
    return b"".join((time, event.id.encode(), b"\0", _encode(event)))


def _event(record: bytes) -> Event:
    return _decode(record[record.index(0, 8) + 1 :])


@dataclass(frozen=True)
class Archive:
    """Events by time, then id. Deletions with no time come first. It can be iterated again."""

    _run: sorting.Run
    count: int
    accounts: set[str] = field(repr=False)
    last_at: datetime | None
    skipped: Counter[str]
    """How many records were not read, by reason."""
    set_aside: list[SetAside]
    """The first faulty records of each reason."""
    notes: list[str]
    """What was assumed, and which files were passed over."""

    def __iter__(self) -> Iterator[Event]:
        return map(_event, self._run)


@contextmanager
def open_archives(
    paths: Sequence[Path],
    *,
    now: datetime,
    scratch: Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 - frozen
    on_progress: Callable[[int], None] | None = None,
    latest_only: bool = False,
) -> Iterator[Archive]:
    """Read and sort files, folders and zips; `-` is standard input.

    `on_progress` is given the number of events read so far. Every version of an edited post is
    kept unless `latest_only`. A path that holds nothing readable raises `LowtideError`.
    """
    report = Report()
    reading = Reading("", now, options, report)
    accounts: set[str] = set()
    total = 0

    def events() -> Iterator[Event]:
        nonlocal total
        for total, event in enumerate(read_paths(paths, scratch, reading), 1):
            accounts.add(event.account)
            if on_progress and not total % _PROGRESS_EVERY:
                on_progress(total)
            yield event

    try:
        records = _latest(events(), scratch, report) if latest_only else map(_record, events())
        run = sorting.sort(records, scratch)
    except OSError as error:
        raise LowtideError(f"Cannot sort the archive in {scratch}: {error.strerror}.") from None
    with closing(run):
        if on_progress:
            on_progress(total)
        if repeats := total - run.count - report.skipped["earlier_version"]:
            report.skipped["duplicate"] = repeats
        if report.notes_left_off:
            report.notes.append(f"{report.notes_left_off:,} more notes are not shown")
        last_at = _event(run.last).at if run.last else None
        yield Archive(
            run, run.count, accounts, last_at, report.skipped, report.set_aside, report.notes
        )


def _latest(events: Iterable[Event], scratch: Path, report: Report) -> Iterator[bytes]:
    """One record for each post, found by a first sort that brings its versions together."""

    def by_identity(event: Event) -> bytes:
        edited_at = event.edited_at if isinstance(event, Post) else None
        newest_first = _pack_time(2**33 - (edited_at.timestamp() if edited_at else 0))
        identity = f"{type(event).__name__}\0{event.account}\0{event.id}".encode()
        return b"".join((identity, b"\xff", newest_first, _record(event)))  # UTF-8 has no 0xff

    previous = version = b""
    with closing(sorting.sort(map(by_identity, events), scratch)) as run:
        for record in run:
            identity, _, rest = record.partition(b"\xff")
            if identity != previous:
                previous, version = identity, rest[:8]
                yield rest[8:]
            elif not rest.startswith(version):
                report.skipped["earlier_version"] += 1
