"""The files inside a path: folders, zips, tars and compression, within a limit on unpacked size.

Nothing is extracted by name, so a member's name never reaches the file system.
"""

import bz2
import gzip
import io
import lzma
import os
import shutil
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, cast

import zstandard

from detectors.records.errors import LowtideError
from stream.archives.sorting import scratch_file
from stream.sheets import HEAD_BYTES

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

FREE_UNPACKED_BYTES = 256 * 2**20
MAX_RATIO = 200
LINE_BYTES = 32
"""What a line break counts as, since short lines take longer to read than their size suggests."""
MAX_LAYERS = 4
"""Of compression on one file, and of zips and tars inside one another."""

# What the standard library's unpackers raise for bytes that are not what they claim to be.
_DAMAGE = (
    *(OSError, EOFError, ValueError, OverflowError, RuntimeError, MemoryError, IndexError),
    struct.error,
    *(zlib.error, lzma.LZMAError, zstandard.ZstdError, zipfile.BadZipFile, tarfile.TarError),
)


@dataclass
class Allowance:
    """How much one file on disk, with everything inside it, may still unpack to."""

    left: int


@dataclass(frozen=True)
class Member:
    path: PurePosixPath
    open_packed: Callable[[], IO[bytes]]
    allowance: Allowance | None = None
    """None for a file that is not inside another."""


@dataclass(frozen=True)
class Opened:
    """A member with its compression taken off."""

    path: PurePosixPath
    stream: IO[bytes]
    head: bytes
    allowance: Allowance
    seekable_source: IO[bytes] | None

    @property
    def is_container(self) -> bool:
        return self.is_zip or self.head[257:262] == b"ustar"

    @property
    def is_zip(self) -> bool:
        return self.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


@contextmanager
def _failing_as(path: PurePosixPath) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.filename:
            raise LowtideError(f"Cannot read {path}: {error.strerror}.") from None
        raise LowtideError(
            f"Cannot unpack {path}: it is cut short, damaged, encrypted or packed by a method "
            "that is not supported. Get a fresh copy, or unpack it yourself."
        ) from None


class _Layer(io.RawIOBase):
    """Bytes read from disk add to the allowance, and unpacked bytes use it up."""

    def __init__(
        self, source: IO[bytes], path: PurePosixPath, allowance: Allowance, on_disk: bool
    ) -> None:
        self._source, self._path, self._allowance, self._on_disk = source, path, allowance, on_disk

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        with _failing_as(self._path):
            data = self._source.read(len(view))
        if self._on_disk:
            self._allowance.left += MAX_RATIO * len(data)
        else:
            breaks = max(data.count(b"\n"), data.count(b"\r"))
            self._allowance.left -= len(data) + LINE_BYTES * breaks
        if self._allowance.left < 0:
            raise LowtideError(
                f"{self._path} unpacks to more than {MAX_RATIO} times its size, which posts do "
                "not. If you trust it, unpack it yourself."
            )
        view[: len(data)] = data
        return len(data)


class _Zstd(io.RawIOBase):
    """zstandard's own stream reader ends without a word when a file is cut short."""

    _STEP = 512  # unpacks to 16 MiB at most

    def __init__(self, source: IO[bytes]) -> None:
        self._chunks = self._unpack(source)
        self._pending = memoryview(b"")

    def _unpack(self, source: IO[bytes]) -> Iterator[bytes]:
        # Reddit dumps are written with the largest window that the format has.
        decompressor = zstandard.ZstdDecompressor(max_window_size=2**31)
        packed = source.read(self._STEP)
        while packed:
            frame = decompressor.decompressobj()
            yield frame.decompress(packed)
            while not frame.eof:
                if not (packed := source.read(self._STEP)):
                    raise EOFError
                yield frame.decompress(packed)
            packed = frame.unused_data or source.read(self._STEP)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        while not self._pending:
            if (chunk := next(self._chunks, None)) is None:
                return 0
            self._pending = memoryview(chunk)
        size = min(len(view), len(self._pending))
        view[:size], self._pending = self._pending[:size], self._pending[size:]
        return size


def _decompressed(stream: IO[bytes], head: bytes) -> IO[bytes] | None:
    if head.startswith(b"\x1f\x8b"):
        return cast("IO[bytes]", gzip.GzipFile(fileobj=stream))
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return bz2.BZ2File(stream)
    if head.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMAFile(stream)
    if head.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
        return io.BufferedReader(_Zstd(stream))
    return None


@contextmanager
def opened(member: Member) -> Iterator[Opened]:
    allowance = member.allowance or Allowance(FREE_UNPACKED_BYTES)
    with ExitStack() as stack:
        with _failing_as(member.path):
            source = stack.enter_context(member.open_packed())
        on_disk = member.allowance is None
        seekable = source if on_disk and source.seekable() else None
        for _ in range(MAX_LAYERS + 1):
            stream = io.BufferedReader(_Layer(source, member.path, allowance, on_disk), HEAD_BYTES)
            head = stream.peek(HEAD_BYTES)
            inner = _decompressed(stream, head)
            if inner is None:
                yield Opened(member.path, stream, head, allowance, seekable)
                return
            source, seekable, on_disk = stack.enter_context(inner), None, False
        raise LowtideError(f"{member.path} is compressed more than {MAX_LAYERS} times over.")


@contextmanager
def inside(container: Opened, scratch: Path) -> Iterator[list[Member]]:
    """The members of a zip or a tar. One that cannot be read in place is copied to `scratch`."""
    with ExitStack() as stack:
        source = container.seekable_source
        if source is None:
            source = stack.enter_context(scratch_file(scratch))
            shutil.copyfileobj(container.stream, source)
        else:
            container.allowance.left += MAX_RATIO * source.seek(0, os.SEEK_END)
        source.seek(0)
        with _failing_as(container.path):
            openers = _zip_entries(source) if container.is_zip else _tar_entries(source)
        yield [
            Member(container.path / name.replace("\\", "/").lstrip("/"), open, container.allowance)
            for name, open in openers
        ]


def _zip_entries(source: IO[bytes]) -> list[tuple[str, Callable[[], IO[bytes]]]]:
    archive = zipfile.ZipFile(source)

    def open_entry(entry: zipfile.ZipInfo) -> IO[bytes]:
        # zipfile bounds what one read unpacks to for these two methods only.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise NotImplementedError
        return archive.open(entry)

    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    return [(entry.filename, partial(open_entry, entry)) for entry in entries]


def _tar_entries(source: IO[bytes]) -> list[tuple[str, Callable[[], IO[bytes]]]]:
    archive = tarfile.TarFile(fileobj=source)
    extract = cast("Callable[[tarfile.TarInfo], IO[bytes]]", archive.extractfile)
    return [(entry.name, partial(extract, entry)) for entry in archive if entry.isfile()]


def on_disk(path: Path) -> Member:
    if path == Path("-"):
        return Member(PurePosixPath("standard input"), lambda: open(0, "rb", closefd=False))
    return Member(PurePosixPath(path), lambda: path.open("rb"))


def in_folder(folder: Path) -> list[Member]:
    """Every regular file under a folder. Links to folders are not followed."""

    def refuse(error: OSError) -> None:
        raise LowtideError(f"Cannot read {error.filename}: {error.strerror}.")

    found = (Path(at, name) for at, _, names in os.walk(folder, onerror=refuse) for name in names)
    return [on_disk(path) for path in sorted(found) if path.is_file()]
