"""Real sentences from the research data, joined by hash with our labels.

The labels in `labels/` hold no text, so the sentences are read again from a copy of the data.
"""

import csv
import gzip
import hashlib
import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from detectors.records.errors import LowtideError

LABELS = Path(__file__).parent / "labels"
SOURCES = {
    "cssrs": "symptoms/cssrs.jsonl.gz",
    "sad": "symptoms/sad.jsonl.gz",
    "goemotions": "mood/goemotions.jsonl.gz",
    "emotion": "mood/emotion.jsonl.gz",
    "sentiment": "mood/sentiment.jsonl.gz",
    "long": "long/posts.jsonl.gz",
    "cohort": "cohort/posts.jsonl.gz",
}

# The forum posts lost their line breaks, so a sentence often starts right after the full stop.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?:\s+|(?=[A-Z]))")

# The cssrs release swapped everyday words for medical concepts: "like" became "Hyperactive
# behavior" and "very" became "Tired". Left in, they would teach symptoms that nobody described.
# The words were inferred from their contexts, so an ending may be wrong ("hurt" for "hurts").
_SWAPPED = {
    "Abnormal behavior": "crazy",
    "Ache": "pain",
    "Anxiety Mental Depression": "anxiety",
    "Asthenia": "week",
    "Attention Deficit Disorder": "add",
    "Chest Pain": "hurt",
    "Crying Reflex, Abnormal": "cry",
    "Depressed mood": "depressed",
    "Drug abuse": "high",
    "Emotional upset": "emotional",
    "Exhaustion": "tired",
    "Feeling hopeless": "hopelessness",
    "Feeling unhappy": "unhappiness",
    "Hyperactive behavior": "like",
    "Hypersomnia": "sleep",
    "Initial Middle Sleeplessness": "insomnia",
    "Irritable Mood": "mean",
    "Mental Depression": "depression",
    "Nausea": "sick",
    "Pain": "hurt",
    "Phobia, Social": "social",
    "Sedated state": "calm",
    "Social fear": "scared",
    "Somnolence": "asleep",
    "Tired": "very",
    "Ventricular Dysfunction, Left": "left",
    "Wakefulness": "awake",
}
_CONCEPT = re.compile(rf"\b(?:{'|'.join(_SWAPPED)})\b")


@dataclass(frozen=True)
class Sentence:
    """A sentence of a forum post, or the whole of a tweet or a short comment."""

    text: str
    source: str
    split: str


@dataclass(frozen=True)
class Labelled(Sentence):
    """A sentence with the kind and the symptoms of `sentences/README.md`."""

    kind: str
    symptoms: tuple[str, ...]


def digest(text: str) -> str:
    """The key under which a sentence's label is stored."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def tidy(post: str) -> str:
    """A post as its label knows it."""
    return " ".join(html.unescape(post).split())


def split_of(group: str) -> str:
    """Train, val or test (70%, 10%, 20%) for a writer, or for a text whose writer is unknown."""
    tenth = int(digest(group), 16) % 10
    return "train" if tenth < 7 else "val" if tenth < 8 else "test"


def is_held_out(account: str) -> bool:
    """Whether a cohort account is in the half that is never labelled, and so fit to measure on."""
    return hashlib.sha256(account.encode()).digest()[0] % 2 == 1


def _forum_sentences(post: str) -> list[str]:
    return _SENTENCE_END.split(_CONCEPT.sub(lambda match: _SWAPPED[match[0]], post))


def sentences(data: Path, source: str) -> Iterator[Sentence]:
    """Every sentence of a source that may be labelled, repeats included.

    Left out are reposts, the source's own val and test splits, and held-out cohort accounts.
    """
    path = data / SOURCES[source]
    if not path.is_file():
        raise LowtideError(f"{path} is missing: give the folder that holds {SOURCES[source]}.")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            if row.get("repost") or row.get("split", "train") != "train":
                continue
            if source == "cohort" and is_held_out(row["account"]):
                continue
            writer = row.get("user") or row.get("account")
            post = tidy(row["text"])
            for text in _forum_sentences(post) if source == "cssrs" else [post]:
                if text:
                    yield Sentence(text, source, split_of(writer or text))


def labelled(data: Path, labels: Path = LABELS) -> list[Labelled]:
    """The labelled sentences, each once, in the order of the label files."""
    found = []
    for path in sorted(labels.glob("*.tsv")):
        source = path.stem
        texts = {digest(sentence.text): sentence.text for sentence in sentences(data, source)}
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file, delimiter="\t", restval=""))
        if missing := sum(row["hash"] not in texts for row in rows):
            raise LowtideError(
                f"{data / SOURCES[source]} lacks {missing} of the {len(rows)} labelled sentences: "
                "use the release that the labels' README describes."
            )
        for row in rows:
            symptoms = tuple(filter(None, row["symptoms"].split(",")))
            found.append(Labelled(texts[row["hash"]], source, row["split"], row["kind"], symptoms))
    return found
