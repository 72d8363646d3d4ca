"""Texts as short runs of tokens, cut at sentence ends, with nothing left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from detectors.reader.text import normalise, sentences

PIECE_TOKENS = 64
"""The most tokens of text in a piece: a whole short post, yet few enough to show one sentence."""
OVERLAP_TOKENS = 16
"""Shared by the pieces of an overlong sentence, so that a statement is whole in one of them."""

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Pieces:
    """Token ids laid end to end with no padding; each piece has its special tokens."""

    ids: Ints
    lengths: Ints

    @classmethod
    def pack(cls, runs: Sequence[Sequence[int]]) -> "Pieces":
        lengths = np.fromiter(map(len, runs), np.int64, len(runs))
        return cls(np.fromiter(chain.from_iterable(runs), np.int64, lengths.sum()), lengths)

    @cached_property
    def offsets(self) -> Ints:
        """Where each piece starts, then where the last one ends."""
        return np.concatenate([[0], self.lengths.cumsum()])

    def take(self, rows: Ints) -> "Pieces":
        """The pieces in these rows."""
        lengths = self.lengths[rows]
        shifts = self.offsets[rows] - (lengths.cumsum() - lengths)
        return Pieces(self.ids[np.arange(lengths.sum()) + shifts.repeat(lengths)], lengths)

    def by_length(self, max_tokens: int) -> Iterator[tuple[Ints, Ints]]:
        """Rectangles of ids that need no padding, longest first, each with its pieces' rows."""
        for length in np.unique(self.lengths)[::-1]:
            rows = np.flatnonzero(self.lengths == length)
            for part in np.array_split(rows, -(-len(rows) // max(1, max_tokens // length))):
                yield part, self.ids[self.offsets[part, None] + np.arange(length)]

    def in_order(self, max_tokens: int) -> Iterator["Pieces"]:
        """Consecutive runs of pieces, each of one piece or at most `max_tokens` tokens."""
        start = 0
        while start < len(self.lengths):
            fitting = np.searchsorted(self.offsets, self.offsets[start] + max_tokens, "right") - 1
            end = max(start + 1, int(fitting))
            yield Pieces(self.ids[self.offsets[start] : self.offsets[end]], self.lengths[start:end])
            start = end


class Cutter:
    """Normalises, tokenises and cuts. It takes over the tokenizer that it is given."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a post is text
        self._tokenizer = tokenizer
        probe = tokenizer.encode("a")
        text_at = [at for at, special in enumerate(probe.special_tokens_mask) if not special]
        self._opening: list[int] = probe.ids[: text_at[0]]
        self._closing: list[int] = probe.ids[text_at[-1] + 1 :]

    def cut(self, texts: Sequence[str]) -> tuple[Pieces, Ints]:
        """The pieces of all texts in order, and how many each text has (at least one)."""
        clean = [normalise(text) for text in texts]
        whole = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(clean)]
        longest = len(self._opening) + PIECE_TOKENS + len(self._closing)
        long = {at: sentences(clean[at]) for at, ids in enumerate(whole) if len(ids) > longest}
        # The space makes a byte-level tokenizer spell a first word as it would in mid-text.
        spaced = [f" {sentence}" for sentence in chain.from_iterable(long.values())]
        tokenised = iter(self._tokenizer.encode_batch_fast(spaced, add_special_tokens=False))

        runs: list[list[int]] = []
        counts = np.ones(len(texts), np.int64)
        done = 0
        for at, parts in long.items():
            grouped = _group([next(tokenised).ids for _ in parts])
            runs += whole[done:at]
            runs += ([*self._opening, *ids, *self._closing] for ids in grouped)
            counts[at], done = len(grouped), at + 1
        return Pieces.pack(runs + whole[done:]), counts

    def first_pieces(self, sentences: Sequence[str]) -> Pieces:
        """A piece for each sentence, to train on; the end of an overlong one is left out."""
        pieces, counts = self.cut(sentences)
        return pieces.take(counts.cumsum() - counts)

    def whole_pieces(self, texts: Sequence[str]) -> tuple[Pieces, Ints]:
        """The texts that fit in one piece, and their rows.

        Only they can be trained on: a label says nothing of which piece earned it.
        """
        pieces, counts = self.cut(texts)
        whole = np.flatnonzero(counts == 1)
        return pieces.take(counts.cumsum()[whole] - 1), whole


def _group(tokenised: list[list[int]]) -> list[list[int]]:
    """Fill each piece with whole sentences; slide a window over a sentence that fits in none."""
    pieces: list[list[int]] = [[]]
    for ids in tokenised:
        if len(pieces[-1]) + len(ids) <= PIECE_TOKENS:
            pieces[-1] += ids
            continue
        last = max(0, len(ids) - PIECE_TOKENS)
        starts = [*range(0, last, PIECE_TOKENS - OVERLAP_TOKENS), last]
        pieces += (ids[start : start + PIECE_TOKENS] for start in starts)
    return [piece for piece in pieces if piece] or [[]]
