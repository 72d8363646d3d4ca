"""The readings of research posts, kept between runs. They hold no text and no account's name.

    cache/READING_ID/ACCOUNT_HASH.npy      a row for each post, under a hash of the post

An account has files of its own, so that one person can be removed.
"""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FOLDER = "cache"
_UNFINISHED = ".unfinished"
_ABANDONED_AFTER_S = 600


@dataclass(frozen=True)
class Holding:
    """What the cache has from one reader."""

    reading: str
    accounts: int
    bytes: int


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, reading_id: str, account: str) -> NDArray[np.void] | None:
        """None if there is no file or a damaged one: the posts are then read again."""
        try:
            records: NDArray[np.void] = np.load(self._path(reading_id, account))
        except (OSError, ValueError, EOFError):
            return None
        return records

    def save(self, reading_id: str, account: str, records: NDArray[np.void]) -> None:
        path = self._path(reading_id, account)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(_UNFINISHED, path.stem, path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                np.save(file, records)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)

    def sweep(self) -> None:
        """Remove what a killed run left half written. A live run's file is only seconds old."""
        for path in self._folder.glob(f"*/*{_UNFINISHED}"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                    path.unlink()

    def holdings(self) -> list[Holding]:
        found = []
        for folder in sorted(self._folder.iterdir()):
            sizes = [path.stat().st_size for path in folder.glob("*.npy")]
            found.append(Holding(folder.name, len(sizes), sum(sizes)))
        return [holding for holding in found if holding.accounts]

    def purge(self) -> int:
        """Remove everything, and return how many accounts had readings."""
        count = len({path.stem for path in self._folder.glob("*/*.npy")})
        for folder in self._folder.iterdir():
            shutil.rmtree(folder)
        return count

    def forget(self, accounts: Collection[str]) -> Sequence[str]:
        """Remove these accounts under every reader, and return those that were there."""
        names = {_hashed(account): account for account in accounts}
        removed = set()
        for path in self._folder.glob("*/*"):  # with what a crash left half written
            if account := names.get(path.name[:32]):
                path.unlink()
                removed.add(account)
        return sorted(removed)

    def _path(self, reading_id: str, account: str) -> Path:
        return self._folder / reading_id / f"{_hashed(account)}.npy"


def _hashed(account: str) -> str:
    return hashlib.blake2b(account.encode(), digest_size=16).hexdigest()
