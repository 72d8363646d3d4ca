"""Whole commands, start-up included, on an input and on one ten times as large."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

from benchmarks.posts import spread, write_events
from detectors.records.events import Post


def run(posts: Sequence[Post], scratch: Path) -> None:
    texts = cycle(post.text for post in posts)
    for words in (["--help"], ["demo", "--out", str(scratch / "demo")]):
        _seconds(scratch, *words)
        print(f"  lowtide {words[0]}, second run: {_seconds(scratch, *words):.2f} s")
    shapes = {
        "2,000 posts of 20 accounts, then of 200": lambda times: spread(
            list(islice(texts, 2000 * times)), accounts=20 * times
        ),
        "20 posts of 100 texts each, then of 1,000": lambda times: spread(
            [" ".join(islice(texts, 100 * times))[:100_000] for _ in range(20)], accounts=1
        ),
        "one account with 5,000 posts a day, for 1 day and for 10": lambda times: spread(
            list(islice(texts, 5000 * times)), accounts=1, a_day=5000
        ),
    }
    for shape, make in shapes.items():
        print(f"  {shape}", flush=True)
        small, large = (dict(_time_commands(make(times), scratch)) for times in (1, 10))
        for name, seconds in small.items():
            print(
                f"    {name:<18}{seconds:6.1f} s{large[name]:7.1f} s{large[name] / seconds:6.1f}x"
            )


def _time_commands(posts: list[Post], scratch: Path) -> Iterator[tuple[str, float]]:
    home = Path(tempfile.mkdtemp(dir=scratch))
    shift = datetime.now(UTC) - timedelta(hours=1) - posts[-1].created_at
    archive = write_events(
        home / "posts.jsonl", (replace(post, created_at=post.created_at + shift) for post in posts)
    )
    lines, table = home / "lines.txt", home / "accounts.csv"
    lines.write_text(
        "".join(" ".join(post.text.split()) + "\n" for post in posts), encoding="utf-8"
    )
    accounts = sorted({post.account for post in posts})
    rows = (f"{account},UTC,form,2020-01-01,{n % 2}\n" for n, account in enumerate(accounts))
    table.write_text("account,timezone,consent_ref,consent_from,label\n" + "".join(rows))

    cohort = (archive, "--accounts", table, "--out")
    commands: dict[str, Sequence[object]] = {
        "convert": [archive],
        "classify": [lines],
        "accounts import": [table],
        "ingest": [archive],
        "alerts list": [],
        "accounts withdraw": [accounts[0], "--yes"],
    }
    if len(accounts) > 1:
        commands["train mood2content"] = [*cohort, home / "model"]
        commands["evaluate"] = [*cohort, home / "evaluation"]
    _seconds(home, "migrate")
    for name, arguments in commands.items():
        yield name, _seconds(home, *name.split(), *map(str, arguments))


def _seconds(home: Path, *words: str) -> float:
    """Each runs in a home of its own, whatever settings are in the environment."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("LOWTIDE_")}
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "lowtide", *words],
        env=environment | {"LOWTIDE_HOME": str(home / "home")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started
