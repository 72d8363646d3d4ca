"""python -m detectors.fitting.reader: the recipe's steps, which docs/reader.md runs in order."""

import argparse
import logging
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from detectors.fitting.reader import figures, outside
from detectors.fitting.reader.curriculum import Curriculum
from detectors.fitting.reader.examples import Examples
from detectors.fitting.reader.student import Plan, distil
from detectors.fitting.reader.teacher import Teacher
from detectors.reader import Reader, choose_device
from detectors.reader.folder import Spec, Weights
from detectors.reader.heads import LOGITS

BASE = Spec("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")


def gather(options: argparse.Namespace) -> None:
    """Write what the teachers learn from, and what they label."""
    curriculum = Curriculum(options.data, options.seed)
    options.work.mkdir(mode=0o700, parents=True, exist_ok=True)
    curriculum.for_teachers().save(options.work / "lessons")
    curriculum.to_be_labelled().save(options.work / "transfer")


def teach(options: argparse.Namespace) -> None:
    """Tune one teacher and write its labels."""
    teacher = Teacher(options.teacher, choose_device(options.device))
    lessons = Examples.load(options.work / "lessons")
    teacher.fit(
        lessons, np.random.default_rng(options.seed), batch=options.batch, rate=options.rate
    )
    predicted = teacher.predict(Examples.load(options.work / "transfer").texts)
    np.save(options.work / f"teacher-{Path(options.teacher).name}-{options.seed}.npy", predicted)


def learn(options: argparse.Namespace) -> None:
    """Distil all the teachers' labels into a reader."""
    transfer = Examples.load(options.work / "transfer")
    taught = np.mean([np.load(path) for path in sorted(options.work.glob("teacher-*.npy"))], axis=0)
    targets = np.where(np.isnan(transfer.targets), taught, (transfer.targets + taught) / 2)
    curriculum = Curriculum(options.data, options.seed)
    lessons = curriculum.with_long_posts(Examples(transfer.texts, targets))
    plan = Plan(**{field.name: getattr(options, field.name) for field in fields(Plan)})
    chance = np.random.default_rng(options.seed)
    distil(BASE, lessons, plan, chance, choose_device(options.device)).save(options.reader)


def measure(options: argparse.Namespace) -> None:
    """Print a reader's figures on a split."""
    device, data = choose_device(options.device), options.data
    reader = Reader.load(options.reader, device)
    no_heads = torch.zeros(LOGITS, 2 * reader.width), torch.zeros(LOGITS)
    base = Reader(Weights(replace(reader.weights.spec, compact=False), {}, *no_heads), device)
    parts = [
        figures.mood(reader, data, options.split),
        figures.symptoms(reader, base, data, options.split),
    ]
    if options.split == "test":
        parts += [outside.cohort(reader, base, data), outside.forum_posts(reader, base, data)]
    for figure in chain.from_iterable(parts):
        print(figure, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device")
    steps = parser.add_subparsers(required=True)
    commands = {}
    for step, folders in {
        gather: ("data", "work"),
        teach: ("work",),
        learn: ("data", "work", "reader"),
        measure: ("data", "reader"),
    }.items():
        commands[step] = steps.add_parser(step.__name__, help=step.__doc__)
        commands[step].set_defaults(step=step)
        for folder in folders:
            commands[step].add_argument(folder, type=Path)
    commands[teach].add_argument("teacher", help="a Hugging Face encoder")
    commands[teach].add_argument("--batch", type=int, default=128)
    commands[teach].add_argument("--rate", type=float, default=5e-5)
    commands[learn].add_argument("--layers", type=int, nargs="+", default=Plan.layers)
    for name in ("steps", "batch", "rate", "content_weight", "content_share"):
        default = getattr(Plan, name)
        commands[learn].add_argument(
            f"--{name.replace('_', '-')}", type=type(default), default=default
        )
    commands[measure].add_argument("--split", choices=["val", "test"], default="val")

    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("detectors").setLevel(logging.INFO)
    torch.manual_seed(options.seed)
    options.step(options)


if __name__ == "__main__":
    main()
