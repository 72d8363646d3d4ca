"""Which accounts are fitted on and which are tested, and the record that keeps them apart."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from detectors.fitting.systems.folds import Indexes, stratified
from detectors.records.errors import LowtideError
from lowtide.research.metrics import Labels
from stream.tables import AccountRow

RECORD = "training_accounts.json"
_IS_TEST = dict.fromkeys(("train", "training", "val", "valid", "validation", "dev"), False) | {
    "test": True,
    "testing": True,
}


@dataclass(frozen=True)
class Fold:
    repeat: int
    number: int
    train: Indexes
    test: Indexes


def given_split(rows: Sequence[AccountRow]) -> tuple[Indexes, Indexes] | None:
    """The training and the test accounts, if the table has a `split` column that names any."""
    cells = [row.extra.get("split", "").lower() for row in rows]
    if not any(cells):
        return None
    for row, cell in zip(rows, cells, strict=True):
        if cell not in _IS_TEST:
            raise LowtideError(
                f"Line {row.line} of the accounts table: split must be train, val or test, "
                f"not {cell!r}. To leave an account out, empty its label."
            )
    is_test = np.array([_IS_TEST[cell] for cell in cells])
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def make_folds(
    rows: Sequence[AccountRow], labels: Labels, *, folds: int, repeats: int, seed: int
) -> list[Fold]:
    """Each repeat tests the same accounts, once each."""
    split = given_split(rows)
    if split and not len(split[1]):
        raise LowtideError("The split column names no test account. Mark some, or remove it.")
    if split and len(split[0]):
        return [Fold(0, 0, *split)]
    made = [
        Fold(repeat, number, train, test)
        for repeat in range(repeats)
        for number, (train, test) in enumerate(stratified(labels, folds, seed + repeat))
    ]
    return made or [Fold(0, 0, np.arange(0), np.arange(len(labels)))]


class TrainingAccounts(msgspec.Struct, frozen=True):
    """Salted hashes of names. They list no one, but can confirm a name that is guessed."""

    salt: str = ""
    hashes: tuple[str, ...] = ()

    @classmethod
    def load(cls, folder: Path | None) -> "TrainingAccounts":
        """A folder that `train` did not write has none."""
        if folder is None or not (folder / RECORD).exists():
            return cls()
        try:
            return msgspec.json.decode((folder / RECORD).read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise LowtideError(f"{folder / RECORD} is damaged: {error}. Copy it again.") from None

    def save(self, folder: Path) -> None:
        (folder / RECORD).write_bytes(msgspec.json.encode(self))

    def including(self, accounts: Iterable[str]) -> "TrainingAccounts":
        salt = self.salt or secrets.token_hex(16)
        hashes = {*self.hashes, *(_hashed(salt, account) for account in accounts)}
        return TrainingAccounts(salt, tuple(sorted(hashes)))

    def overlap(self, accounts: Iterable[str]) -> int:
        return len({_hashed(self.salt, account) for account in accounts}.intersection(self.hashes))


def _hashed(salt: str, account: str) -> str:
    return hashlib.sha256(f"{salt}{account}".encode()).hexdigest()[:24]
