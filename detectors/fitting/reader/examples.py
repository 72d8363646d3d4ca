"""Texts with what is known of each, gathered from the research data and our own sentences."""

import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detectors.fitting import corpus
from detectors.reader.heads import TASKS
from detectors.records.readings import AFFECTS, EMOTIONS, SENTIMENTS, SYMPTOMS, Floats

KINDS = (
    *("own", "negated", "past", "other", "news", "advice", "lyrics"),
    *("figurative", "stress", "everyday"),
)
_GOEMOTIONS = 28
_EMOTION_OF = {"annoyance": "anger", "excitement": "joy", "grief": "sadness"} | {
    name: name for name in EMOTIONS
}
_SIZES = TASKS | {"kind": len(KINDS), "goemotions": _GOEMOTIONS}
COLUMNS = {
    task: slice(int(end) - size, int(end))
    for (task, size), end in zip(_SIZES.items(), np.cumsum(list(_SIZES.values())), strict=True)
}
"""The reader's tasks, then two that only help it learn."""
WIDTH = sum(_SIZES.values())
SYMPTOM_COLUMNS = slice(COLUMNS["related"].start, COLUMNS["urgent"].stop)


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    targets: Floats
    """[n, WIDTH] probabilities, NaN where unknown."""

    @classmethod
    def of(cls, texts: Sequence[str], **known: Any) -> "Examples":
        targets = np.full((len(texts), WIDTH), np.nan, np.float32)
        for task, values in known.items():
            targets[:, COLUMNS[task]] = values
        return cls(list(texts), targets)

    @classmethod
    def join(cls, *parts: "Examples") -> "Examples":
        texts = [text for part in parts for text in part.texts]
        return cls(texts, np.concatenate([part.targets for part in parts]))

    @classmethod
    def load(cls, path: Path) -> "Examples":
        with np.load(path) as saved:
            return cls(json.loads(saved["texts"].tobytes()), saved["targets"])

    def save(self, path: Path) -> None:
        """The file holds the texts, so keep it with the data."""
        texts = np.frombuffer(json.dumps(self.texts).encode(), np.uint8)
        with path.open("wb") as file:
            np.savez(file, texts=texts, targets=self.targets)

    def take(self, rows: NDArray[np.int64]) -> "Examples":
        return Examples([self.texts[row] for row in rows], self.targets[rows])

    def where(self, keep: Sequence[bool] | NDArray[np.bool_]) -> "Examples":
        return self.take(np.flatnonzero(keep))

    def __getitem__(self, task: str) -> Floats:
        return self.targets[:, COLUMNS[task]]


def rows_of(data: Path, name: str) -> list[dict[str, Any]]:
    """The rows of one file of the research data."""
    with gzip.open(data / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def mood(data: Path, split: str) -> dict[str, Examples]:
    """A split of each mood set."""

    def load(name: str) -> tuple[list[str], list[dict[str, Any]]]:
        rows = [row for row in rows_of(data, f"mood/{name}") if row["split"] == split]
        return [row["text"] for row in rows], rows

    sets = {}
    for task, classes in ("sentiment", SENTIMENTS), ("emotion", EMOTIONS):
        texts, rows = load(task)
        chosen: list[list[float]] = [[row["label"] == name for name in classes] for row in rows]
        sets[task] = Examples.of(texts, **{task: chosen})
    texts, rows = load("emobank")
    ratings = [[(row[name] - 1) / 4 for name in AFFECTS] for row in rows]
    sets["affect"] = Examples.of(texts, affect=ratings)
    texts, rows = load("goemotions")
    names = sorted({name for row in rows for name in row["labels"]})
    felt = [[name in row["labels"] for name in names] for row in rows]
    # A comment with one feeling that is plainly one of the four emotions teaches that task too.
    emotions = [_EMOTION_OF.get(" ".join(row["labels"])) for row in rows]
    chosen = [[np.nan if one is None else one == name for name in EMOTIONS] for one in emotions]
    sets["goemotions"] = Examples.of(texts, goemotions=felt, emotion=chosen)
    return sets


def symptom_examples(sentences: Sequence[corpus.Labelled]) -> Examples:
    """The targets that follow from each sentence's kind and symptoms."""
    kinds = [one.kind if one.kind in KINDS else "everyday" for one in sentences]
    return Examples.of(
        [one.text for one in sentences],
        related=[[kind == "own"] for kind in kinds],
        symptoms=[[name in one.symptoms for name in SYMPTOMS] for one in sentences],
        urgent=[[one.kind == "own" and "self_harm" in one.symptoms] for one in sentences],
        kind=[[kind == name for name in KINDS] for kind in kinds],
    )


def harmless(texts: Sequence[str]) -> Examples:
    """Texts taken to show no symptom."""
    return Examples.of(texts, related=0, symptoms=0, urgent=0)


def foreign(data: Path) -> list[str]:
    """Posts in other languages: ours, and those of the cohort's half that may be trained on."""
    ours = Path(__file__).with_name("foreign.txt").read_text(encoding="utf-8").splitlines()
    posts = [
        row["text"]
        for row in rows_of(data, "cohort/posts")
        if row.get("lang", "en") not in ("en", "und") and not corpus.is_held_out(row["account"])
    ]
    return [line for line in ours if not line.startswith("#")] * 5 + posts


def unlabelled(data: Path, source: str, barred: set[str]) -> list[str]:
    """The distinct texts of a source's training split, less those in `barred`."""
    texts = (one.text for one in corpus.sentences(data, source) if one.split == "train")
    return [text for text in dict.fromkeys(texts) if text not in barred]
