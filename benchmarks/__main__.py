"""Time lowtide against its peers, and at scale."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.posts import distinct_posts, hardware
from detectors.model import Model
from lowtide import interpreter

PARTS = ("replay", "scale", "storage", "commands")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("archives", type=Path, nargs="*", help="real posts; else invented sentences")
parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
parser.add_argument("--device")
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--workers", type=int, default=max(2, (os.cpu_count() or 1) // 2))
parser.add_argument("--accounts", type=int, default=100_000, help="100,000 take 6 GB of disk")
options = parser.parse_args()

interpreter.tune()  # as the command does; the peers run in this process too
model = Model.load(device=options.device)
posts = distinct_posts(options.archives)
kind = "real" if options.archives else "model-written"
print(f"{len(posts):,} distinct {kind} posts on {hardware(model.device)}")
with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
    for part in options.only or PARTS:
        print(part, flush=True)
        # Each part is imported when it runs, so a machine needs only that part's packages.
        if part == "replay":
            from benchmarks import replay

            replay.run(model, posts, scratch, options.repeats, options.workers)
        elif part == "commands":
            from benchmarks import commands

            commands.run(posts, scratch)
        else:
            from benchmarks import scale

            if part == "scale":
                scale.run(model, posts, scratch, options.accounts)
            else:
                scale.storage(model, posts, scratch)
