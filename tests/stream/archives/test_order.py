import os
import random
import tracemalloc
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.records.events import Delete, Post
from stream.archives import open_archives, sorting
from tests.support.archives import AT, NOW, jsonl, post, read, write

EDIT = post("b", text="edited", edited_at="2026-03-02T23:30:00Z")
IN_ORDER = [
    {"type": "delete", "account": "a1", "id": "z"},
    post("z", created_at="2026-03-03T01:14:59.999999+02:00"),
    post("a"),
    post("a", account="a2"),
    post("a!"),
    post("aa"),
    post("b"),
    {"type": "reply", "from": "b7", "to": "a1"} | post("r", created_at="2026-03-02T23:20:00Z"),
    EDIT,
    {"type": "delete", "account": "a1", "id": "a", "deleted_at": "2026-03-02T23:45:00Z"},
]


@pytest.fixture
def tiny_runs(monkeypatch):
    monkeypatch.setattr(sorting, "RUN_BYTES", 200)
    monkeypatch.setattr(sorting, "BLOCK_BYTES", 100)
    monkeypatch.setattr(sorting, "FAN_IN", 3)


@pytest.mark.parametrize("seed", range(5))
def test_any_shuffle_with_repeats_gives_one_sequence(tmp_path, tiny_runs, seed):
    records = IN_ORDER * 3
    random.Random(seed).shuffle(records)
    archive = read(tmp_path, jsonl(*records))
    assert [(each.account, each.id) for each in archive.events] == [
        (each["account"], each["id"]) for each in IN_ORDER
    ]
    assert archive.skipped == {"duplicate": 20}
    assert archive.last_at == AT + timedelta(minutes=30)


def test_latest_only_gives_each_post_once(tmp_path):
    records = [EDIT, EDIT, post("b"), post("c", followers=1), post("c", followers=2), IN_ORDER[0]]
    archive = read(tmp_path, jsonl(*records), latest_only=True)
    assert archive.events == [
        Delete("a1", "z"),
        Post("a1", "c", AT, "tea", followers=1),
        Post("a1", "b", AT, "edited", edited_at=AT + timedelta(minutes=15)),
    ]
    assert archive.skipped == {"duplicate": 2, "earlier_version": 1}


@given(st.lists(st.binary(max_size=3), max_size=60))
def test_sorting_on_disk_is_sorting(tmp_path, tiny_runs, records):
    run = sorting.sort(records, tmp_path)
    assert list(run) == sorted(set(records))
    assert (run.count, run.last) == (len(set(records)), max(records, default=None))
    run.close()


def test_it_can_be_iterated_again_and_leaves_no_named_file(tmp_path, tiny_runs):
    path, scratch, counts = write(tmp_path / "a", jsonl(*IN_ORDER)), tmp_path / "scratch", []
    open_before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    with open_archives([path], now=NOW, scratch=scratch, on_progress=counts.append) as archive:
        pairs = list(zip(archive, archive, strict=True))
        assert list(scratch.iterdir()) == []
    assert len(pairs) == 10 and all(one == other for one, other in pairs)
    assert counts == [10]
    assert len(os.listdir("/dev/fd")) <= open_before  # noqa: PTH208


def test_memory_stays_flat(tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "RUN_BYTES", 2**19)
    monkeypatch.setattr(sorting, "BLOCK_BYTES", 2**12)

    def peak(count):
        path = write(tmp_path / "a", jsonl(*(post(f"p{n}", text="x" * 500) for n in range(count))))
        tracemalloc.start()
        try:
            with open_archives([path], now=NOW, scratch=tmp_path, latest_only=True) as archive:
                assert sum(1 for _ in archive) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(15_000) < 1.5 * peak(1_500)
