"""Refit the detectors of a model folder on the reader that it holds. The card is kept."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from detectors import folder
from detectors.fitting.risk.recipe import fit, gather
from detectors.model import BUNDLED
from detectors.reader import Reader
from detectors.records.errors import LowtideError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m detectors.fitting.risk", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of research data")
    parser.add_argument("--model", type=Path, default=BUNDLED, help="default: the bundled model")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)  # the model is too small to gain from more
    random = np.random.default_rng(options.seed)
    try:
        reader = Reader.load(options.model / folder.READER, torch.device("cpu"))
        design = fit(*gather(options.data, reader, random), reader, random)
    except LowtideError as error:
        parser.exit(1, f"{error}\n")
    folder.write(replace(design, card=folder.read_card(options.model)), options.model)
    print(design.thresholds)


if __name__ == "__main__":
    main()
