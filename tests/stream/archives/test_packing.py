"""Folders, zips, tars and compression."""

import bz2
import gzip
import io
import lzma
import tarfile

import pytest
import zstandard

from detectors.records.errors import LowtideError
from stream.archives import members
from tests.support.archives import jsonl, post, read, read_paths, write, zipped

FIRST, SECOND = jsonl(post("p1")).encode(), jsonl(post("p2")).encode()


def tarred(content):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "elsewhere"
        archive.addfile(link)
        entry = tarfile.TarInfo("./posts")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def long_window(content):
    """As Reddit dumps are packed: the largest window, and no declared size."""
    parameters = zstandard.ZstdCompressionParameters(window_log=31)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return stream.compress(content) + stream.flush()


COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress, long_window]
CONTAINERS = [
    tarred,
    lambda content: gzip.compress(tarred(content)),
    lambda content: zipped({"../up\\posts": content}),
    lambda content: zipped({"inner": zipped({"/posts": gzip.compress(content)})}),
]


@pytest.mark.parametrize("pack", COMPRESSORS + CONTAINERS)
def test_packing_is_told_from_the_content(tmp_path, pack):
    archive = read(tmp_path, pack(FIRST + SECOND))
    assert (archive.ids, archive.notes) == (["p1", "p2"], [])
    assert {path.name for path in tmp_path.rglob("*")} == {"archive", ".scratch"}


@pytest.mark.parametrize("pack", COMPRESSORS)
def test_joined_compressed_files_are_read_to_the_end(tmp_path, pack):
    assert read(tmp_path, pack(FIRST) + pack(SECOND)).ids == ["p1", "p2"]


@pytest.mark.parametrize("pack", COMPRESSORS + CONTAINERS[1:])
def test_a_download_that_was_cut_short_is_an_error(tmp_path, pack):
    with pytest.raises(LowtideError, match="cut short"):
        read(tmp_path, pack(FIRST + SECOND)[:-5])


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress, CONTAINERS[2]])
def test_unpacked_size_is_bounded(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(members, "FREE_UNPACKED_BYTES", 2**16)
    assert read(tmp_path, pack(jsonl(*(post(f"p{n}") for n in range(2000))).encode())).count == 2000
    for filling in (b" " * 2**22, b"\n" * 2**15):
        with pytest.raises(LowtideError, match="more than 200 times its size"):
            read(tmp_path, pack(FIRST + filling))


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"inner": content})])
def test_layers_are_bounded(tmp_path, pack):
    content = FIRST
    for _ in range(members.MAX_LAYERS):
        content = pack(content)
    assert read(tmp_path, content).count == 1
    with pytest.raises(LowtideError, match=r"times over|levels deep"):
        read(tmp_path, pack(content))


def test_a_folder_is_read_whole_and_other_files_are_noted(tmp_path):
    write(tmp_path / "in/one", FIRST)
    write(tmp_path / "in/deeper/two", gzip.compress(SECOND))
    write(tmp_path / "in/accounts.csv", "account,label\na1,1\n")
    write(tmp_path / "in/.git/three", jsonl(post("p3")))
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    archive = read_paths(tmp_path / "in")
    assert (archive.ids, archive.skipped) == (["p1", "p2"], {})
    assert "accounts.csv was not read: it has no column for id" in archive.notes[0]
    assert "were not opened (1)" in archive.notes[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({}), "no file of posts"),
        (zipped({"photo.jpg": "x"}), "no file of posts"),
        (zipped({"xl/workbook.xml": "<x/>"}), "save the sheet as CSV"),
        (b"", "empty"),
        (None, "No such file"),
    ],
)
def test_every_named_path_must_hold_posts(tmp_path, content, cause):
    other = tmp_path / "other" if content is None else write(tmp_path / "other", content)
    with pytest.raises(LowtideError, match=cause):
        read_paths(write(tmp_path / "good", FIRST), other)
