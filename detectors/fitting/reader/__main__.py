"""python -m detectors.fitting.reader: the recipe's steps, which docs/reader.md runs in order."""

import argparse
import logging
import random
from dataclasses import replace
from itertools import chain
from pathlib import Path

import torch

from detectors.fitting.reader import figures, outside, tuning
from detectors.fitting.reader.calibration import calibrated
from detectors.fitting.reader.lessons import lessons
from detectors.reader import Reader, choose_device
from detectors.reader.folder import Spec, Weights
from detectors.reader.heads import LOGITS

BASE = Spec("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")


def tune(options: argparse.Namespace) -> None:
    """Make a reader by one pass over freshly drawn lessons."""
    plan = tuning.Plan(layers=options.layers, rate=options.rate, seed=options.seed)
    start = Weights.load(options.start) if options.start else BASE
    drawn = lessons(options.data, options.lessons, random.Random(options.seed))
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
    for step in tune, calibrate, measure:
        commands[step] = command = steps.add_parser(step.__name__, help=step.__doc__)
        command.set_defaults(step=step)
        command.add_argument("data", type=Path, help="the folder of research data")
        command.add_argument("reader", type=Path, help="the reader's folder")
        command.add_argument("--device")
    commands[tune].add_argument("--lessons", type=int, default=80_000)
    commands[tune].add_argument("--start", type=Path, help="an earlier pass's reader")
    commands[tune].add_argument("--layers", type=int, default=tuning.Plan.layers)
    commands[tune].add_argument("--rate", type=float, default=tuning.Plan.rate)
    commands[tune].add_argument("--seed", type=int, default=tuning.Plan.seed)
    commands[measure].add_argument("--split", choices=["val", "test"], default="val")

    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("detectors").setLevel(logging.INFO)
    options.step(options)


if __name__ == "__main__":
    main()
