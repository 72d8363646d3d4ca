"""How the live pipeline fares with many accounts, one post at a time, and over months.

These use the durable embedded Postgres, so each commit reaches the disk.
"""

import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import count, cycle, islice
from pathlib import Path
from shutil import rmtree

from sqlalchemy import text

from benchmarks.posts import START, spread
from detectors.model import Model
from detectors.records.events import Post
from store import accounts
from store.database import Database, open_embedded
from stream.batching import batched
from stream.pipeline import Pipeline

_TEMPLATES = 20
_SEED_DAYS = 45
_NOW = START + timedelta(days=_SEED_DAYS) - timedelta(minutes=1)
_IDS = map(str, count())


def run(model: Model, posts: Sequence[Post], scratch: Path, many: int) -> None:
    texts = cycle([post.text for post in random.Random(0).sample(posts, len(posts))])
    with (
        _seeded(model, texts, scratch / "few", 1000) as few,
        _seeded(model, texts, scratch / "many", many) as large,
    ):
        costs: dict[int, list[float]] = {1000: [], many: []}
        for _ in range(9):
            for size, pipeline in ((1000, few), (many, large)):
                costs[size].append(_feed(pipeline, texts, size, 500) / 500 * 1000)
        small, big = (statistics.median(cost) for cost in costs.values())
        print(f"  a post, in batches of 500 accounts: {small:.2f} ms with 1,000 accounts stored,")
        print(f"    {big:.2f} ms with {many:,}; ratio: {big / small:.2f}")

        waits = [_feed(large, texts, many, 1) * 1000 for _ in range(1020)][20:]
        cuts = statistics.quantiles(waits, n=100)
        print(f"  one post to its committed score: median {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms")

        started = time.perf_counter()
        closed = large.tick(_NOW + timedelta(hours=1)).done["days_closed"]
        print(f"  the daily tick, closing {closed:,} days: {time.perf_counter() - started:.0f} s")


def storage(model: Model, posts: Sequence[Post], scratch: Path) -> None:
    people, months = 100, 6
    texts = list(islice(cycle(post.text for post in posts), people * 4 * 30 * months))
    tables = "posts, edges, days, scores, timelines, accounts, alerts, outbox"
    size = "SELECT sum(pg_total_relation_size(t::regclass)) FROM unnest(CAST(:t AS text[])) t"
    sizes = []
    with _database(scratch / "storage", people) as database:
        pipeline = Pipeline(database, model)
        for day, events in enumerate(batched(spread(texts, accounts=people), people * 4), 1):
            pipeline.process(events, events[-1].at or START)
            _vacuum(database, tables)  # simulated days pass quicker than autovacuum's naps
            if day % 30 == 0:
                with database.transaction() as connection:
                    total = connection.execute(text(size), {"t": tables.split(", ")}).scalar_one()
                sizes.append(f"{total / people / 1000:.0f}")
    print(f"  KB an account at 4 posts a day, indexes included, by month: {', '.join(sizes)}")


@contextmanager
def _database(folder: Path, people: int) -> Iterator[Database]:
    try:
        with open_embedded(folder) as database:
            new = [
                accounts.Enrolment(ref=f"u{n}", timezone="UTC", consent_ref="-", consent_from=START)
                for n in range(people)
            ]
            with database.transaction() as connection:
                accounts.insert(connection, new, START)
            yield database
    finally:
        rmtree(folder)


@contextmanager
def _seeded(model: Model, texts: Iterator[str], folder: Path, people: int) -> Iterator[Pipeline]:
    """A few accounts go through the pipeline, and the rest get copies of their day rows."""
    with _database(folder, people) as database:
        pipeline = Pipeline(database, model)
        history = spread(list(islice(texts, _TEMPLATES * 4 * _SEED_DAYS)), accounts=_TEMPLATES)
        pipeline.process(history, _NOW)
        copies = (
            f"FROM accounts JOIN {{}} ON account_id = id % {_TEMPLATES} + 1 WHERE id > {_TEMPLATES}"
        )
        with database.transaction() as connection:
            connection.exec_driver_sql("SET LOCAL work_mem = '256MB'")
            # By day, as months of running would leave them: an account's rows lie far apart.
            for (day,) in connection.execute(
                text("SELECT DISTINCT day FROM days ORDER BY 1")
            ).all():
                query = f"INSERT INTO days SELECT id, day, sums {copies} AND day = :day"
                template = f"(SELECT * FROM days WHERE account_id <= {_TEMPLATES}) template"
                connection.execute(text(query.format(template)), {"day": day})
            query = f"""
                INSERT INTO timelines (account_id, reading_id, timezone, first_day, last_post_day,
                                       closed_through, live_since, baseline, episode)
                SELECT id, reading_id, 'UTC', first_day, last_post_day, closed_through, live_since,
                       baseline, '\\x7b7d' {copies}
            """
            connection.execute(text(query.format("timelines")))
        _vacuum(database, "(ANALYZE)")
        yield pipeline


def _feed(pipeline: Pipeline, texts: Iterator[str], people: int, size: int) -> float:
    chosen = random.sample(range(people), size)
    events = [Post(f"u{n}", next(_IDS), _NOW, next(texts), lang="en") for n in chosen]
    started = time.perf_counter()
    outcome = pipeline.process(events, _NOW)
    spent = time.perf_counter() - started
    assert outcome.done["posts"] == size
    return spent


def _vacuum(database: Database, what: str) -> None:
    with database.engine.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(f"VACUUM {what}")
