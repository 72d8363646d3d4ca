from pathlib import Path

import pytest
import torch

import detectors
from detectors.fitting.written import written
from detectors.reader import Reader
from detectors.reader.base import base_file


@pytest.fixture(scope="session")
def reader_folder():
    return Path(detectors.__file__).parent / "bundled" / "reader"


@pytest.fixture(scope="session")
def reader(reader_folder):
    return Reader.load(reader_folder, torch.device("cpu"))


@pytest.fixture(scope="session")
def held_out():
    return [sentence for sentence in written() if sentence.split == "test"]


@pytest.fixture(scope="session")
def texts(held_out):
    """Posts of every kind and length, one of them in several pieces."""
    sentences = [sentence.text for sentence in held_out]
    return [*sentences[::8], "", " ".join(sentences[:30])]


@pytest.fixture(scope="session")
def tokenizer_file(reader):
    return str(base_file(reader.weights.spec, "tokenizer.json"))
