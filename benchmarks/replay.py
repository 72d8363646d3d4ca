"""The whole replay against sentence-transformers merely encoding, and against the paper's way.

Both sides start with their model loaded, in workers too, and get the same texts. lowtide's time
runs from opening the archive to the last file of the replay folder, in a new and empty database.
"""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

from benchmarks.posts import write_events
from detectors.model import Model
from detectors.records.days import WINDOW_DAYS
from detectors.records.events import Post
from lowtide.replaying import replay_into, workers_for
from store.database import open_scratch
from stream.archives import open_archives
from stream.workers import Workers

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_PEER_BATCHES = {"cpu": (16, 32, 64), "cuda": (256, 512, 1024)}
_PAPER_SAMPLE = 30
_PAPER_TOKENS = 256


def run(model: Model, posts: Sequence[Post], scratch: Path, repeats: int, workers: int) -> None:
    peer = SentenceTransformer(ENCODER, device=str(model.device))
    if model.device.type == "cuda":
        peer.half()
    texts = [post.text for post in posts]
    sample = random.Random(0).sample(
        texts, min(len(texts), 1000 if peer.device.type == "cpu" else 8000)
    )
    peer.encode(sample)
    best = min(
        _PEER_BATCHES[model.device.type],
        key=lambda size: _seconds(partial(peer.encode, sample, batch_size=size)),
    )
    archive = write_events(scratch / "posts.jsonl", posts)
    with workers_for(partial(Model.load, device=str(model.device)), workers) as started:
        ours = {"one process": partial(_replay, model, scratch, None)}
        if started:
            ours[f"{workers} workers"] = partial(_replay, model, scratch, started)
        rates: dict[str, list[float]] = {name: [] for name in ours}
        theirs, own_cpu = [], []
        for replay in ours.values():
            replay(write_events(scratch / "warm.jsonl", posts[:: -(-len(posts) // 4000)]))
        for _ in range(repeats):  # in turn, so that a busy machine slows all alike
            for name, replay in ours.items():
                seconds, cpu_seconds = replay(archive)
                rates[name].append(len(posts) / seconds)
            own_cpu.append(len(posts) / cpu_seconds)
            theirs.append(len(posts) / _seconds(partial(peer.encode, texts, batch_size=best)))
    print(f"  sentence-transformers, encoding only, batch {best}: {_rate(theirs)}")
    for name, measured in rates.items():
        ratio = statistics.median(measured) / statistics.median(theirs)
        print(f"  lowtide, whole replay, {name}: {_rate(measured)}; ratio: {ratio:.2f}")
    if started:
        print(f"  the most that the workers' parent could pass, by its CPU time: {_rate(own_cpu)}")
    rate, paper = statistics.median(rates["one process"]), _papers_way(peer, posts)
    print(
        f"  the padded window again for each post: {paper:,.2f} posts/s; ratio: {rate / paper:,.0f}"
    )


def _replay(
    model: Model, scratch: Path, workers: Workers | None, path: Path
) -> tuple[float, float]:
    """Seconds on the clock, and of this process's CPU time."""
    with open_scratch(scratch) as database:
        started, cpu_started = time.perf_counter(), time.process_time()
        with open_archives([path], now=datetime.now(UTC), scratch=scratch) as archive:
            replay_into(scratch / "out", archive, database, model, workers=workers)
        return time.perf_counter() - started, time.process_time() - cpu_started


def _papers_way(peer: SentenceTransformer, posts: Sequence[Post]) -> float:
    """Posts a second when each one has its 28 days' joined texts encoded, padded to the longest."""
    by_account = defaultdict(list)
    for post in posts:
        by_account[post.account].append(post)
    encoder, spent = peer[0].auto_model, 0.0
    for post in random.Random(0).sample(posts, _PAPER_SAMPLE):
        days = [""] * WINDOW_DAYS
        for earlier in by_account[post.account]:
            if timedelta(0) <= post.at - earlier.at < timedelta(days=WINDOW_DAYS):
                days[(post.at - earlier.at).days] += f" {earlier.text}"
        started = time.perf_counter()
        tokens = peer.tokenizer(
            days, padding=True, truncation=True, max_length=_PAPER_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            encoder(**tokens.to(peer.device)).last_hidden_state.mean(1).cpu()
        spent += time.perf_counter() - started
    return _PAPER_SAMPLE / spent


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _rate(rates: list[float]) -> str:
    return f"{statistics.median(rates):,.0f} posts/s ({min(rates):,.0f} to {max(rates):,.0f})"
