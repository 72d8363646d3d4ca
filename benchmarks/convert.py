"""How fast archives are read, and how time and memory grow with their size.

    python benchmarks/convert.py [--events 1000000]

Times are CPU seconds. The floor for reading is parsing the same lines with `json.loads` and
doing nothing else, measured in the same run.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stream.archives import open_archives

START = datetime(2025, 1, 1, tzinfo=UTC)
WORDS = ["the", "tea", "was", "cold", "again", "and", "I", "didn’t", "mind", "much", "today"]


def posts(count: int) -> Iterator[dict[str, object]]:
    """Posts of 1,000 accounts over a year, in no order."""
    draw = random.Random(0)
    for number in range(count):
        at = START + timedelta(seconds=draw.randrange(365 * 86_400))
        yield {
            "account": f"u{draw.randrange(1000)}",
            "id": str(10**18 + number),
            "created_at": f"{at:%Y-%m-%dT%H:%M:%SZ}",
            "text": " ".join(draw.choices(WORDS, k=20)),
            "repost": False,
            "lang": "en",
            "followers": draw.randrange(5000),
        }


def as_x_post(post: dict[str, object]) -> dict[str, object]:
    at = datetime.fromisoformat(str(post["created_at"]))
    return {
        "id_str": post["id"],
        "created_at": f"{at:%a %b %d %H:%M:%S %z %Y}",
        "full_text": post["text"],
        "lang": post["lang"],
        "user": {"id_str": post["account"], "followers_count": post["followers"]},
    }


def write_lines(path: Path, records: Iterable[object]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    return path


def write_table(path: Path, count: int) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(next(posts(1))))
        writer.writeheader()
        writer.writerows(posts(count))
    return path


def time_command(label: str, path: Path, count: int) -> None:
    """The whole command, start-up included."""
    command = [sys.executable, "-m", "lowtide", "convert", str(path)]
    environment = os.environ | {"LOWTIDE_HOME": str(path.parent / "home")}
    child = subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    seconds = usage.ru_utime + usage.ru_stime
    peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"convert {label:<10} {count:>10,} events {seconds:6.2f} s "
        f"{count / seconds:>8,.0f} a second {peak_mib:5.0f} MiB"
    )


def time_library(path: Path, count: int) -> None:
    """What `replay` pays: reading, sorting and one pass over the events."""
    began = time.process_time()
    with path.open(encoding="utf-8") as file:
        for line in file:
            json.loads(line)
    floor = time.process_time() - began
    began = time.process_time()
    with open_archives([path], now=datetime.now(UTC), scratch=path.parent) as archive:
        if sum(1 for _ in archive) != count:
            sys.exit("events were lost")
    seconds = time.process_time() - began
    print(
        f"read, sort, iterate {count:>9,} events {seconds / count * 1e6:6.2f} µs each, "
        f"{seconds / floor:.1f} times json.loads alone"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="the larger of two sizes")
    large = parser.parse_args().events
    small = large // 10
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sizes = {size: write_lines(folder / str(size), posts(size)) for size in (small, large)}
        # The commands go first: a child's peak memory starts at its parent's.
        for size, path in sizes.items():
            time_command("JSON Lines", path, size)
        time_command("CSV", write_table(folder / "table", small), small)
        time_command("X v1.1", write_lines(folder / "x", map(as_x_post, posts(small))), small)
        for size, path in sizes.items():
            time_library(path, size)


if __name__ == "__main__":
    main()
