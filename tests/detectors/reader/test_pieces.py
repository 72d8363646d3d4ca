import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from detectors.reader.pieces import OVERLAP_TOKENS, PIECE_TOKENS, Cutter, Pieces

runs = st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=9), min_size=1, max_size=30)


@pytest.fixture(scope="module")
def tokenizer(tokenizer_file):
    return Tokenizer.from_file(tokenizer_file)


@pytest.fixture(scope="module")
def cutter(tokenizer):
    return Cutter(tokenizer)


def unpack(pieces):
    return [run.tolist() for run in np.split(pieces.ids, pieces.offsets[1:-1])]


@given(st.lists(st.integers(1, PIECE_TOKENS - 1), min_size=1, max_size=12))
def test_long_posts_are_cut_at_sentence_ends_and_nothing_is_lost(cutter, tokenizer, sizes):
    text = " ".join("rain " * (size - 1) + "stops." for size in sizes)
    pieces, counts = cutter.cut(["before", text, "after"])
    inner = [run[1:-1] for run in unpack(pieces)[1:-1]]
    assert counts.tolist() == [1, len(inner), 1]
    assert [token for run in inner for token in run] == tokenizer.encode(text).ids[1:-1]
    assert {run[-1] for run in inner} == {tokenizer.token_to_id(".")}
    assert max(map(len, inner)) <= PIECE_TOKENS


def test_every_phrase_of_an_endless_sentence_is_whole_in_some_piece(cutter, tokenizer):
    words = [str(number) for number in range(200)]
    pieces, _ = cutter.cut([" ".join(words)])
    seen = [f" {tokenizer.decode(run)} " for run in unpack(pieces)]
    for start in range(len(words)):
        phrase = " ".join(words[start : start + OVERLAP_TOKENS])
        assert any(f" {phrase} " in piece for piece in seen)


@given(st.lists(st.text(st.characters(), max_size=300), min_size=1, max_size=4))
def test_any_text_gives_pieces_that_fit(cutter, texts):
    pieces, counts = cutter.cut(texts)
    assert counts.min() >= 1
    assert counts.sum() == len(pieces.lengths)
    assert 2 <= pieces.lengths.min() <= pieces.lengths.max() <= PIECE_TOKENS + 2


def test_a_special_token_in_a_post_is_text(cutter, tokenizer):
    pieces, _ = cutter.cut(["a [SEP] b"])
    assert pieces.ids.tolist().count(tokenizer.token_to_id("[SEP]")) == 1


@given(runs, st.integers(1, 40))
def test_batches_hold_every_piece_once_within_the_limit(runs, limit):
    pieces = Pieces.pack(runs)
    ordered = list(pieces.in_order(limit))
    assert [run for part in ordered for run in unpack(part)] == runs
    assert all(len(part.ids) <= limit or len(part.lengths) == 1 for part in ordered)

    found = []
    for rows, ids in pieces.by_length(limit):
        assert ids.size <= limit or len(rows) == 1
        assert ids.tolist() == [runs[row] for row in rows] == unpack(pieces.take(rows))
        found += rows.tolist()
    assert sorted(found) == list(range(len(runs)))
