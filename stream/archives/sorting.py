"""An external merge sort of byte strings that drops repeats."""

import heapq
import os
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import IO

import msgspec

RUN_BYTES = 24 * 2**20
BLOCK_BYTES = 2**17
FAN_IN = 64
_OVERHEAD_BYTES = 48  # what Python spends on each string beside its content

_encode_block = msgspec.msgpack.Encoder().encode
_decode_block = msgspec.msgpack.Decoder(list[bytes]).decode


def scratch_file(scratch: Path) -> IO[bytes]:
    """A private file with no name, which the system takes back however the process ends."""
    scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=scratch)


def _batches(records: Iterable[bytes], limit: int) -> Iterator[list[bytes]]:
    """Lists of about `limit` bytes. The last is the only one below it, and may be empty."""
    batch: list[bytes] = []
    size = 0
    for record in records:
        batch.append(record)
        size += len(record) + _OVERHEAD_BYTES
        if size >= limit:
            yield batch
            batch, size = [], 0
    yield batch


class Run:
    """Sorted, distinct records on disk. Any number of iterations can be under way at once."""

    def __init__(self, ordered: Iterable[bytes], scratch: Path) -> None:
        self._file = scratch_file(scratch)
        self.count = 0
        self.last: bytes | None = None
        try:
            for block in _batches((record for record, _ in groupby(ordered)), BLOCK_BYTES):
                packed = _encode_block(block)
                self._file.write(len(packed).to_bytes(4) + packed)
                self.count += len(block)
                self.last = block[-1] if block else self.last
            self._file.flush()
        except BaseException:
            self.close()
            raise

    def blocks(self) -> Iterator[list[bytes]]:
        position = 0
        while size := int.from_bytes(os.pread(self._file.fileno(), 4, position)):
            yield _decode_block(os.pread(self._file.fileno(), size, position + 4))
            position += 4 + size

    def __iter__(self) -> Iterator[bytes]:
        return chain.from_iterable(self.blocks())

    def close(self) -> None:
        self._file.close()


def sort(records: Iterable[bytes], scratch: Path) -> Run:
    """Memory holds one unsorted batch, or one block of each run being merged."""
    runs: list[Run] = []

    def merge_last(count: int) -> None:
        merged = Run(heapq.merge(*runs[-count:]), scratch)
        for run in runs[-count:]:
            run.close()
        runs[-count:] = [merged]

    try:
        for made, batch in enumerate(_batches(records, RUN_BYTES), 1):
            batch.sort()
            runs.append(Run(batch, scratch))
            batch.clear()
            # Runs merge like the digits of a counter, so few are open and each record moves
            # a logarithmic number of times.
            while made % FAN_IN == 0:
                merge_last(FAN_IN)
                made //= FAN_IN
        if len(runs) > 1:
            merge_last(len(runs))
        return runs.pop()
    finally:
        for run in runs:
            run.close()
