"""One worker on a real broker: its rate against a direct replay, and its latency under load.

python -m benchmarks.kafka [ARCHIVE...] [--posts N] [--repeats N] [--rate N] [--seconds N]

The broker, Postgres, the publisher and the receiver all share this machine with the worker.
"""

import argparse
import statistics
import tempfile
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path

import numpy as np
import psycopg

from benchmarks.live import Live, live
from benchmarks.posts import distinct_posts, hardware, write_events
from detectors.model import Model
from detectors.records.days import WINDOW_DAYS
from detectors.records.events import Post
from lowtide.replaying import replay_into
from store.database import open_scratch
from stream.archives import open_archives
from tests.support import kafka
from tests.support.people import STATEMENT, enrol, query
from tests.support.service import eventually, now

_ACCOUNTS = 300
_STATEMENT_EVERY = 50
_ANNOUNCE = """
    CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN PERFORM pg_notify('stored', NEW.id); RETURN NULL; END $$;
    CREATE TRIGGER announce AFTER INSERT ON posts FOR EACH ROW EXECUTE FUNCTION announce();
    LISTEN stored
"""


def replay_rate(model: Model, posts: Sequence[Post], scratch: Path) -> float:
    """What `lowtide replay` reaches once its model is loaded."""
    path = write_events(scratch / "posts.jsonl", posts)
    with open_scratch(scratch) as database:
        started = time.perf_counter()
        with open_archives([path], now=now(), scratch=scratch) as archive:
            replay_into(scratch / "out", archive, database, model)
        return len(posts) / (time.perf_counter() - started)


def worker_rate(broker: kafka.Broker, posts: Sequence[Post]) -> float:
    """From the first batch of a backlog to its last commit, on a database that syncs to disk."""
    with live(broker) as service:
        enrol(service.database, *{post.account for post in posts})
        service.publish(posts)
        service.parts.start("worker")
        ((began,),) = eventually(
            lambda: query(service.database, "SELECT began_at FROM attempts ORDER BY 1 LIMIT 1")
        )
        eventually(lambda: service.taken() >= len(posts), 3600)
        return len(posts) / (now() - began).total_seconds()


def latency(service: Live, texts: Sequence[str], rate: int, seconds: int) -> None:
    """Each post is timed from when it was due to be published, so a slow publisher counts too."""
    total = rate * seconds
    refs = [f"u{n}" for n in range(max(_ACCOUNTS, total // _STATEMENT_EVERY + 1))]
    enrol(service.database, *refs)
    words = cycle(texts)
    history = [
        Post(ref, f"h{day}", now() - timedelta(days=day), next(words), lang="en")
        for day in range(WINDOW_DAYS - 1, -1, -1)
        for ref in refs
    ]
    service.publish(history)
    for part in ("worker", "dispatcher", "scheduler"):
        service.parts.start(part)
    eventually(lambda: service.taken() >= len(history), 3600)
    eventually(lambda: query(service.database, "SELECT FROM heartbeats WHERE part = 'kafka'"))
    query(service.database, "UPDATE alerts SET acknowledged_at = now()")
    time.sleep(5)

    stored: dict[str, float] = {}
    hooked: dict[str, float] = {}

    def note(request: object) -> int:
        body = service.receiver.requests[-1].json
        hooked.setdefault(body["timestamp"], time.time())
        return 204

    def listen(connection: psycopg.Connection[object]) -> None:
        for notice in connection.notifies(timeout=seconds + 120, stop_after=total):
            stored[notice.payload] = time.time()

    service.receiver.status = note
    with psycopg.connect(service.database.conninfo, autocommit=True) as connection:
        connection.execute(_ANNOUNCE)
        listener = threading.Thread(target=listen, args=[connection])
        listener.start()
        start = time.time() + 0.1
        posts = []
        for n in range(total):
            at = datetime.fromtimestamp(start + n / rate, UTC)
            urgent, which = n % _STATEMENT_EVERY == 0, n // _STATEMENT_EVERY
            ref, text = (refs[which], STATEMENT) if urgent else (refs[n % len(refs)], next(words))
            posts.append(Post(ref, str(n), at, text, lang="en"))
        sent = 0
        while sent < total:
            time.sleep(max(0, posts[sent].at.timestamp() - time.time()))
            due = max(sent + 1, min(total, int((time.time() - start) * rate) + 1))
            service.publish(posts[sent:due])
            sent = due
        listener.join()
    time.sleep(3)
    _print_delays("stored score", [stored[post.id] - post.at.timestamp() for post in posts])
    times = {datetime.fromisoformat(stamp): at for stamp, at in hooked.items()}
    _print_delays("webhook", [times[p.at] - p.at.timestamp() for p in posts if p.at in times])


def _print_delays(name: str, delays: Sequence[float]) -> None:
    median, p99, most = np.percentile(delays, [50, 99, 100]) * 1000
    figures = f"median {median:,.0f} ms, p99 {p99:,.0f} ms, longest {most:,.0f} ms"
    print(f"  to its {name}: {figures} ({len(delays):,} timed)")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kafka", description=__doc__)
    parser.add_argument("archives", type=Path, nargs="*", help="real posts; else invented ones")
    parser.add_argument("--posts", type=int, default=30_000, help="the size of the backlog")
    parser.add_argument("--repeats", type=int, default=3, help="0 skips the rates")
    parser.add_argument("--rate", type=int, default=100, help="posts a second, for the latency")
    parser.add_argument("--seconds", type=int, default=60, help="0 skips the latency")
    options = parser.parse_args()

    model = Model.load()
    posts = distinct_posts(options.archives)[-options.posts :]
    print(f"{len(posts):,} distinct posts on {hardware(model.device)}", flush=True)
    with kafka.running() as broker, tempfile.TemporaryDirectory() as scratch:
        if options.repeats:
            replay_rate(model, posts[:1000], Path(scratch))
            ratios = []
            for _ in range(options.repeats):  # in turn, so that a busy machine slows both alike
                direct, worker = (
                    replay_rate(model, posts, Path(scratch)),
                    worker_rate(broker, posts),
                )
                ratios.append(worker / direct)
                print(f"  replay {direct:,.0f} posts/s, one worker {worker:,.0f}", flush=True)
            print(f"  ratio: {statistics.median(ratios):.2f}")
        if options.seconds:
            print(f"From publishing a post, at {options.rate} a second", flush=True)
            with live(broker) as service:
                latency(service, [post.text for post in posts], options.rate, options.seconds)


if __name__ == "__main__":
    main()
