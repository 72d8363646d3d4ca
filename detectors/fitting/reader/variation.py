"""Seeded rewrites, so that the reader learns what a text says and not how it is typed."""

import random
import re
from collections.abc import Sequence

import numpy as np

from detectors.fitting.reader.examples import SYMPTOM_COLUMNS, Examples

_SPELLINGS = [
    (re.compile(rf"\b{written}\b", re.IGNORECASE), typed)
    for one, other in [
        *[("want to", "wanna"), ("going to", "gonna"), ("I'm", "i am"), ("I've", "i have")],
        *[("can't", "cannot"), ("don't", "do not"), ("because", "bc"), ("really", "rly")],
        *[("anymore", "any more"), ("right now", "rn"), ("myself", "my self"), ("and", "&")],
        *[("people", "ppl"), ("about", "abt"), ("you", "u"), ("just", "jus")],
    ]
    for written, typed in [(one, other), (other, one)]
    if written != "&"
]
_MIXED_CHARACTERS = 230
"""About a piece's worth."""
_SPLICED_WORDS = 28


def restyle(text: str, chance: random.Random) -> str:
    """The same meaning with other spelling, punctuation, handles and links."""
    if chance.random() < 0.4:
        for pattern, typed in chance.sample(_SPELLINGS, 10):
            text = pattern.sub(typed, text)
    if chance.random() < 0.3:
        text = text.replace("'", "").replace("’", "")
    if chance.random() < 0.15:
        text = re.sub(r"[.,](?=\s|$)", "", text)
    if chance.random() < 0.5 and not text.endswith("?"):
        text = text.rstrip(".") + chance.choice(["", "", "", ".", ".", "..."])
    words = text.split()
    if chance.random() < 0.15 and len(words) > 3:
        at = chance.randrange(len(words))
        words[at] = _typo(words[at], chance)
    if chance.random() < 0.1:
        words.insert(0, "@user")
    if chance.random() < 0.04:
        words.append("http")
    return " ".join(words)


def _typo(word: str, chance: random.Random) -> str:
    if len(word) < 5:
        return word
    at = chance.randrange(1, len(word) - 1)
    slip = chance.choice([word[at + 1], word[at + 1] + word[at], word[at] * 2 + word[at + 1]])
    return word[:at] + slip + word[at + 2 :]


def mixed(focus: Examples, filler: Examples, count: int, chance: random.Random) -> Examples:
    """Posts of one sentence of `focus` among others. Each symptom target is the strongest part's.

    This is how a sentence reaches the reader from inside a long post.
    """
    texts, parts = [], []
    for _ in range(count):
        row = chance.randrange(len(focus.texts))
        sentences, targets = [focus.texts[row]], [focus.targets[row]]
        room = chance.randint(_MIXED_CHARACTERS // 2, _MIXED_CHARACTERS + 50) - len(sentences[0])
        for row in chance.choices(range(len(filler.texts)), k=6):
            if len(filler.texts[row]) < room:
                room -= len(filler.texts[row])
                sentences.insert(chance.randint(0, len(sentences)), filler.texts[row])
                targets.append(filler.targets[row])
        ended = (one if one.endswith((".", "!", "?")) else f"{one}." for one in sentences)
        texts.append(restyle(" ".join(ended), chance))
        parts.append(np.max(targets, axis=0)[SYMPTOM_COLUMNS])
    posts = Examples.of(texts)
    posts.targets[:, SYMPTOM_COLUMNS] = parts
    return posts


def recombined(texts: Sequence[str], count: int, chance: random.Random) -> list[str]:
    """New texts, cut and spliced from these. Their meaning changes, so a teacher must label them.

    A word more or less often turns a symptom into a near miss, and real pairs like that are few.
    """
    worded = [words for words in map(str.split, texts) if 4 <= len(words) <= _SPLICED_WORDS]
    made = []
    for _ in range(count):
        words, other = chance.choices(worded, k=2)
        at, their = chance.randrange(1, len(words)), chance.randrange(1, len(other))
        span = chance.randint(1, 3)
        choices = (
            max(words[:at], words[at:], key=len),
            words[:at] + other[their:],
            words[:at] + other[their : their + span] + words[at + span :],
            words[: at - 1] + words[at - 1 + span :],
        )
        made.append(" ".join(chance.choices(choices, (2, 3, 4, 1))[0]))
    return made


def draw(examples: Examples, count: int, chance: random.Random) -> Examples:
    """`count` of the examples. None comes again until all have come, and then it is restyled."""
    size = len(examples.texts)
    drawn = examples.take(np.resize(chance.sample(range(size), size), count))
    repeats = [restyle(text, chance) for text in drawn.texts[size:]]
    return Examples(drawn.texts[:size] + repeats, drawn.targets)
