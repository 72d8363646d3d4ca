"""python -m detectors.fitting.reader: the recipe's steps, which docs/reader.md runs in order."""

import argparse
import logging
import random
from dataclasses import replace
from itertools import chain
from pathlib import Path

import torch

from detectors.fitting.reader import figures, lessons, outside, tuning
from detectors.fitting.reader.calibration import calibrated
from detectors.fitting.reader.examples import Examples
from detectors.fitting.reader.teacher import Teacher
from detectors.reader import Reader, choose_device
from detectors.reader.folder import Spec, Weights
from detectors.reader.heads import LOGITS

BASE = Spec("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
TEACHER = Spec(
    "sentence-transformers/all-mpnet-base-v2", "e8c3b32edf5434bc2275fc9bab85f82640a19130"
)


def teach(options: argparse.Namespace) -> None:
    """Make the teacher's weights by one pass over freshly drawn lessons."""
    torch.manual_seed(options.seed)
    teacher = Teacher(TEACHER, choose_device(options.device))
    if options.start:
        teacher.load(options.start)
    sources, chance = lessons.gather(options.data), random.Random(options.seed)
    drawn = lessons.lessons(sources, lessons.TEACHER_SHARES, options.lessons, chance)
    teacher.learn(drawn, options.seed)
    teacher.save(options.teacher)


def label(options: argparse.Namespace) -> None:
    """Write the teacher's opinion of every training text."""
    teacher = Teacher(TEACHER, choose_device(options.device))
    teacher.load(options.teacher)
    teacher.label(lessons.texts_to_teach(lessons.gather(options.data))).save(options.opinions)


def tune(options: argparse.Namespace) -> None:
    """Make a reader by one pass over freshly drawn lessons."""
    plan = tuning.Plan(layers=options.layers, rate=options.rate, seed=options.seed)
    start = Weights.load(options.start) if options.start else BASE
    sources, shares = lessons.gather(options.data), lessons.FIRST_SHARES
    if options.opinions:
        sources = lessons.taught(sources, Examples.load(options.opinions))
        shares = lessons.TAUGHT_SHARES
    drawn = lessons.lessons(sources, shares, options.lessons, random.Random(options.seed))
    tuning.tune(start, drawn, plan, choose_device(options.device)).save(options.reader)


def calibrate(options: argparse.Namespace) -> None:
    """Set a reader's biases on the validation split, in place."""
    reader = Reader.load(options.reader, choose_device(options.device))
    calibrated(reader, options.data).save(options.reader)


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
    steps = parser.add_subparsers(required=True)
    commands = {}
    for step in teach, label, tune, calibrate, measure:
        commands[step] = command = steps.add_parser(step.__name__, help=step.__doc__)
        command.set_defaults(step=step)
        command.add_argument("data", type=Path, help="the folder of research data")
        if step in (teach, label):
            command.add_argument("teacher", type=Path, help="the file of the teacher's weights")
        else:
            command.add_argument("reader", type=Path, help="the reader's folder")
        command.add_argument("--device")
    for step in teach, tune:
        commands[step].add_argument("--lessons", type=int, required=True)
        commands[step].add_argument("--start", type=Path, help="what an earlier pass made")
        commands[step].add_argument("--seed", type=int, default=0)
    commands[label].add_argument("opinions", type=Path, help="the file to write")
    commands[tune].add_argument("--opinions", type=Path, help="the file that label wrote")
    commands[tune].add_argument("--layers", type=int, default=tuning.Plan.layers)
    commands[tune].add_argument("--rate", type=float, default=tuning.Plan.rate)
    commands[measure].add_argument("--split", choices=["val", "test"], default="val")

    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("detectors").setLevel(logging.INFO)
    options.step(options)


if __name__ == "__main__":
    main()
