"""Arrays too large for memory."""

from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from stream.archives.sorting import scratch_file

T = TypeVar("T", bound=np.generic)


class Spool(Generic[T]):
    """Rows appended to a private file with no name, and then mapped as one array."""

    def __init__(self, scratch: Path, dtype: type[T], *row_shape: int) -> None:
        self._file = scratch_file(scratch)
        self._dtype, self._row_shape = dtype, row_shape
        self.count = 0

    def add(self, rows: NDArray[np.generic]) -> None:
        self._file.write(rows.astype(self._dtype, copy=False).tobytes())
        self.count += len(rows)

    def finish(self) -> NDArray[T]:
        shape = (self.count, *self._row_shape)
        with self._file:
            self._file.flush()
            if not self.count:
                return np.empty(shape, self._dtype)
            return np.asarray(np.memmap(self._file, self._dtype, "r+", shape=shape))
