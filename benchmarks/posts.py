"""The posts that every benchmark reads, and the machine that it runs on."""

import os
import platform
import re
import tempfile
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import torch

from detectors.fitting.written import written
from detectors.records.events import Event, Post
from stream.archives import open_archives
from stream.decoding import encode

START = datetime(2025, 1, 1, tzinfo=UTC)


def distinct_posts(archives: Sequence[Path]) -> list[Post]:
    """Own posts in time order, no text twice. With no archive, the model-written sentences."""
    if not archives:
        return spread([sentence.text for sentence in written()], accounts=60)
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_archives(archives, now=datetime.now(UTC), scratch=Path(scratch)) as archive,
    ):
        own = (event for event in archive if isinstance(event, Post) and not event.repost)
        return sorted({post.text: post for post in own}.values(), key=lambda post: post.at)


def spread(texts: Sequence[str], *, accounts: int, a_day: int = 4) -> list[Post]:
    """The texts as posts of so many accounts, each posting `a_day` times a day."""
    gap = timedelta(days=1) / (accounts * a_day)
    return [
        Post(f"u{n % accounts}", str(10**18 + n), START + n * gap, text, lang="en")
        for n, text in enumerate(texts)
    ]


def write_events(path: Path, events: Iterable[Event]) -> Path:
    with path.open("wb") as file:
        file.writelines(encode(event) + b"\n" for event in events)
    return path


def hardware(device: torch.device) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = f"{os.cpu_count()} cores of {named[1] if named else platform.processor()}"
    return (
        f"{torch.cuda.get_device_name(device)}, {processor}" if device.type == "cuda" else processor
    )
