"""`lowtide run` on a real broker under steady load, with the memory of each of its processes.

python -m benchmarks.soak [--minutes N] [--rate N]

The posts' own time runs fast, so that days close, windows roll and ticks have work. One message in
a thousand is garbage. Exits with 1 if a post was lost, a part died, or memory grew.
"""

import argparse
import statistics
import sys
import time
from contextlib import closing
from datetime import timedelta

import psutil

from benchmarks.live import live
from detectors.fitting.written import written
from detectors.records.events import Post
from store import feeds
from tests.support import kafka
from tests.support.people import enrol
from tests.support.service import count, eventually, now

_ACCOUNTS = 50
_A_DAY = 3
_SAMPLE_SECONDS = 10
_MOST_GROWTH = 0.03


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=int, default=20, help="posts a second")
    options = parser.parse_args()
    texts = [sentence.text for sentence in written()]
    seconds = int(options.minutes * 60)
    total, gap = seconds * options.rate, timedelta(days=1) / (_ACCOUNTS * _A_DAY)
    first = now() - total * gap

    def post(n: int) -> Post:
        text = f"{texts[n * 7919 % len(texts)]} {n}"  # no text twice, as in life
        return Post(f"u{n % _ACCOUNTS}", str(n), first + n * gap, text, lang="en")

    memory: dict[str, list[float]] = {}
    with kafka.running() as broker, live(broker) as service, closing(broker.producer()) as other:
        enrol(service.database, *(f"u{n}" for n in range(_ACCOUNTS)), now=now())
        run = service.parts.start("run")
        start = 0.0
        for second in range(seconds):
            sent = (second + 1) * options.rate
            with service.database.transaction() as connection:
                feeds.mark(connection, "soak", first + (sent - options.rate) * gap)
            service.publish([post(n) for n in range(sent - options.rate, sent)])
            if sent % 1000 < options.rate:
                other.send(service.options.topic, b"{garbage", b"u0").get()
            if not start:
                eventually(service.taken, 600)
                start = time.monotonic()
            if second % _SAMPLE_SECONDS == 0:
                pids = {e["child"]: e["child_pid"] for e in service.parts.events("part_started")}
                for name, pid in (pids | {"supervisor": run.pid}).items():
                    memory.setdefault(name, []).append(psutil.Process(pid).memory_info().rss / 1e6)
            time.sleep(max(0, start + second + 1 - time.monotonic()))
        eventually(lambda: service.taken() >= total, 600)
        died = service.parts.events("part_died") + service.parts.events("restarting")
        closed, hooks = count(service.database, "scores"), len(service.receiver.requests)

    print(f"{total:,} posts, {closed:,} days closed, {hooks:,} webhooks, {len(died)} restarts")
    print("Median resident MB in each quarter of the run:")
    grew = False
    for name, samples in memory.items():
        size = len(samples) / 4
        quarters = [
            statistics.median(samples[int(q * size) : int((q + 1) * size)]) for q in range(4)
        ]
        growth = quarters[3] / quarters[1] - 1  # the first quarter is the warm-up
        grew |= growth > _MOST_GROWTH
        print(f"  {name:<11}{' '.join(f'{q:7.1f}' for q in quarters)}  {growth:+.1%}")
    sys.exit(bool(died) or grew)


if __name__ == "__main__":
    main()
