"""What timelines are constructed from: real accounts as backgrounds, and sentences to add."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from numpy.typing import NDArray

from detectors.fitting.corpus import Labelled
from detectors.records.days import PostRows, Windows
from detectors.records.errors import LowtideError
from detectors.records.events import Post
from detectors.records.tallies import COLUMN
from detectors.timelines import daily_windows, local_times

Read = Callable[[Sequence[Post], NDArray[np.int32]], PostRows]
Indexes = NDArray[np.intp] | NDArray[np.bool_]

DECOY_KINDS = ("negated", "past", "other", "news", "advice", "lyrics", "figurative", "stress")
MIN_BACKGROUND_POSTS = 15


@dataclass(frozen=True)
class Timeline:
    """Read posts, each on a day counted from 0."""

    rows: PostRows
    days: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.days)

    def __add__(self, other: "Timeline") -> "Timeline":
        rows = PostRows(
            np.concatenate([self.rows.tallies, other.rows.tallies]),
            np.concatenate([self.rows.embedding, other.rows.embedding]),
            np.concatenate([self.rows.urgent, other.rows.urgent]),
        )
        return Timeline(rows, np.concatenate([self.days, other.days]))

    def take(self, which: Indexes, days: NDArray[np.int64] | None = None) -> "Timeline":
        """A copy of some posts, moved to `days` if given."""
        rows = self.rows
        return Timeline(
            PostRows(rows.tallies[which], rows.embedding[which], rows.urgent[which]),
            self.days[which] if days is None else days,
        )

    def has(self, tally: str) -> NDArray[np.bool_]:
        return self.rows.tallies[:, COLUMN[tally]] > 0

    def windows(self, ends: Iterable[int]) -> Windows:
        return daily_windows(self.rows, self.days, list(ends))


@dataclass(frozen=True)
class Account:
    name: str
    label: int | None
    """1 if they once said that they were diagnosed, 0 for a control."""
    timeline: Timeline

    @property
    def is_background(self) -> bool:
        """Whether it has enough English, over enough days, to build on."""
        read = self.timeline.has("read")
        return bool(
            read.sum() >= max(MIN_BACKGROUND_POSTS, self.timeline.has("foreign").sum() * 2)
            and len(np.unique(self.timeline.days[read])) >= 7
        )


@dataclass(frozen=True)
class Material:
    backgrounds: Sequence[Timeline]
    additions: Sequence[Mapping[str, Timeline]]
    """The same sentences, as each of several readers reads them."""

    def draw(self, random: np.random.Generator) -> tuple[Timeline, Mapping[str, Timeline]]:
        background, reader = random.integers([len(self.backgrounds), len(self.additions)]).tolist()
        return self.backgrounds[background], self.additions[reader]


def read_accounts(folder: Path, read: Read, wanted: Callable[[str], bool]) -> list[Account]:
    """The wanted accounts of a folder that holds `accounts.csv` and `posts.jsonl.gz`."""
    posts = defaultdict(list)
    try:
        with gzip.open(folder / "posts.jsonl.gz") as lines:
            for post in map(msgspec.json.Decoder(Post).decode, lines):
                posts[post.account].append(post)
        with (folder / "accounts.csv").open(encoding="utf-8", newline="") as file:
            table = [row for row in csv.DictReader(file) if wanted(row["account"])]
    except OSError as error:
        raise LowtideError(f"Cannot read the research data in {folder}: {error}.") from None
    accounts = []
    for row in table:
        if own := posts[row["account"]]:
            days, seconds = local_times(own, ZoneInfo(row["timezone"]) if row["timezone"] else None)
            timeline = Timeline(read(own, seconds), days - days.min())
            label = int(row["label"]) if row.get("label") else None
            accounts.append(Account(row["account"], label, timeline))
    return accounts


def read_texts(texts: Sequence[str], read: Read, *, repost: bool = False) -> Timeline:
    """Texts as posts with no time."""
    never = datetime.fromtimestamp(0, UTC)
    posts = [Post("", str(n), never, text, repost=repost) for n, text in enumerate(texts)]
    return Timeline(read(posts, np.full(len(posts), -1, np.int32)), np.zeros(len(posts), np.int64))


def read_additions(sentences: Sequence[Labelled], read: Read) -> dict[str, Timeline]:
    """What may be added to a background, by name. Only `symptoms` should ever raise an alert."""

    def of(*kinds: str) -> list[str]:
        return [one.text for one in sentences if one.kind in kinds]

    symptoms = [one.text for one in sentences if one.kind == "own" and one.symptoms]
    return {
        "symptoms": read_texts(symptoms, read),
        "decoys": read_texts(of(*DECOY_KINDS), read),
        "holiday": read_texts(of("holiday"), read),
        "dialect": read_texts(of("dialect"), read),
        "reposts": read_texts(symptoms, read, repost=True),
    }
