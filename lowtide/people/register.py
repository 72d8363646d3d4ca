"""The register of withdrawals: a folder outside the database, so that no restore can undo it.

It holds a file for each withdrawal, with keyed hashes and no name, and the keys. Files are never
changed, so two registers are merged by copying one into the other.
"""

import hmac
import os
import re
import secrets
import tempfile
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import msgspec

from detectors.records.errors import LowtideError
from lowtide.settings import Settings
from store.accounts import Enrolment
from store.withdrawals import Withdrawal

_NAME = re.compile(r"wdr_[0-9a-f]{20}\.json|[0-9a-f]{8}\.key")
_KEY_BYTES = 32


class Register:
    def __init__(self, settings: Settings) -> None:
        self.folder = (settings.withdrawals or settings.home / "withdrawals").expanduser()
        self._keys: dict[str, bytes] = {}
        # An empty folder in place of a volume that failed to mount would bring people back.
        if settings.withdrawals and not self.folder.is_dir():
            raise LowtideError(
                f"LOWTIDE_WITHDRAWALS is {self.folder}, which is no folder. Mount it or make it."
            )

    def names(self) -> list[str]:
        try:
            return sorted(filter(_NAME.fullmatch, os.listdir(self.folder)))  # noqa: PTH208
        except FileNotFoundError:
            return []

    def receipts(self) -> set[str]:
        return {name.removesuffix(".json") for name in self.names() if name.endswith(".json")}

    def read(self, receipt: str) -> Withdrawal:
        path = self.folder / f"{receipt}.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=Withdrawal)
        except msgspec.DecodeError:
            raise LowtideError(f"{path} is damaged. Put it back from a copy.") from None

    def add(self, terms: Enrolment, now: datetime) -> Withdrawal:
        """Record a withdrawal. It is safe on disk when this returns."""
        key_id = next((Path(name).stem for name in self.names() if name.endswith(".key")), None)
        if key_id is None:
            key_id = secrets.token_hex(4)
            self.keep(f"{key_id}.key", secrets.token_bytes(_KEY_BYTES))
        withdrawal = Withdrawal(
            receipt=f"wdr_{secrets.token_hex(10)}",
            withdrawn_at=now,
            key_id=key_id,
            ref_hash=self._hash(key_id, terms.ref),
            consent_hash=self._hash(key_id, terms.ref, terms.consent_ref),
        )
        self.write(withdrawal)
        return withdrawal

    def write(self, withdrawal: Withdrawal) -> None:
        self.keep(f"{withdrawal.receipt}.json", msgspec.json.encode(withdrawal))

    def keep(self, name: str, content: bytes) -> None:
        """Write a file of the register whole, unless it is there."""
        if not _NAME.fullmatch(name) or (self.folder / name).exists():
            return
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.folder, prefix=".", delete=False) as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).rename(self.folder / name)
        listing = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(listing)
        finally:
            os.close(listing)

    def match(
        self, withdrawals: Iterable[Withdrawal], refs: Iterable[str]
    ) -> dict[str, list[Withdrawal]]:
        """Those of `refs` that `withdrawals` concern, each with its own."""
        by_hash: dict[str, list[Withdrawal]] = {}
        for each in withdrawals:
            by_hash.setdefault(each.ref_hash, []).append(each)
        key_ids = {same[0].key_id for same in by_hash.values()}
        found: dict[str, list[Withdrawal]] = {}
        for ref in refs:
            for key_id in key_ids:
                if own := by_hash.get(self._hash(key_id, ref)):
                    found.setdefault(ref, []).extend(own)
        return found

    def ended(self, withdrawal: Withdrawal, ref: str, consent_ref: str) -> bool:
        """Whether this is the very consent that was withdrawn."""
        return withdrawal.consent_hash == self._hash(withdrawal.key_id, ref, consent_ref)

    def _hash(self, key_id: str, *parts: str) -> str:
        if key_id not in self._keys:
            path = self.folder / f"{key_id}.key"
            if not path.exists() or len(key := path.read_bytes()) != _KEY_BYTES:
                raise LowtideError(
                    f"Cannot tell who has withdrawn: {path} is missing or damaged. Set "
                    "LOWTIDE_WITHDRAWALS to the folder that has it, or copy it from `withdrawals` "
                    "inside a backup, which is a zip file."
                )
            self._keys[key_id] = key
        return hmac.digest(self._keys[key_id], msgspec.json.encode(parts), "sha256").hex()
