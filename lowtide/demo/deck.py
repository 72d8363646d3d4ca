"""The cohort's texts, and dealing them so that nobody repeats themselves."""

from collections import deque
from functools import cache
from importlib.resources import files
from random import Random

# A month, and a margin for the clocks and the hour of posting.
_REST_DAYS = 33


@cache
def pools() -> dict[str, tuple[str, ...]]:
    """Every text by pool. In the files a `## name` line opens a pool, and each line is a text."""
    found = {}
    for file in files("lowtide.demo").joinpath("text").iterdir():
        for section in file.read_text(encoding="utf-8").split("## ")[1:]:
            name, *texts = section.splitlines()
            found[name] = tuple(texts)
    return found


class Deck:
    """One person's shuffled copy of the pools. Days must be asked for in order."""

    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._piles: dict[str, deque[tuple[int, str]]] = {}

    def deal(self, pool: str, day: int) -> str | None:
        """The pool's longest-unused text, or None if all of them were used within a month."""
        if pool not in self._piles:
            texts = pools()[pool]
            self._piles[pool] = deque((0, text) for text in self._rng.sample(texts, len(texts)))
        pile = self._piles[pool]
        free_from, text = pile[0]
        if day < free_from:
            return None
        pile.popleft()
        pile.append((day + _REST_DAYS, text))
        return text
