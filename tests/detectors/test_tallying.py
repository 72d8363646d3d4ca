import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.records.readings import SYMPTOMS
from detectors.records.tallies import (
    COLUMN,
    TALLIES,
    posting_hours,
    symptom_strength,
    symptom_strengths,
)
from tests.detectors.made import post, read
from tests.support.people import STATEMENT

SLEEPLESS = "I can't sleep again, I lie awake until dawn every night."


def filled(row):
    return {name: int(value) for name, value in zip(TALLIES, row, strict=True) if value}


def test_a_repost_is_activity_and_is_never_encoded(model, monkeypatch):
    monkeypatch.setattr(model.reader, "read", lambda texts: pytest.fail("a repost was encoded"))
    rows = read(model, [post(f"{STATEMENT} Why? https://a.example", hour=22, repost=True)])
    assert filled(rows.tallies[0]) == {"posts": 1, "reposts": 1, "hours_21": 1}
    assert not rows.embedding.any()
    assert not rows.urgent.any()


def test_a_bare_link_or_mention_has_no_words(model):
    rows = read(model, [post("@sam https://a.example/?a=1", reply_to="sam"), post(" ")], zone=None)
    assert filled(rows.tallies[0]) == {"posts": 1, "replies": 1, "links": 1}
    assert filled(rows.tallies[1]) == {"posts": 1}


def test_another_language_is_checked_for_urgency_and_no_more(model):
    posts = [post(SLEEPLESS, lang="es"), post(STATEMENT, lang="es"), post(STATEMENT)]
    rows = read(model, posts, zone=None)
    assert rows.urgent.tolist() == [False, True, True]
    assert filled(rows.tallies[0]) == {"posts": 1, "foreign": 1}
    certainty = rows.tallies[2, COLUMN["self_harm"]]
    assert filled(rows.tallies[1]) == {"posts": 1, "foreign": 1, "self_harm": certainty}
    assert rows.embedding.any(1).tolist() == [False, False, True]


def test_the_console_can_read_symptoms_and_hours(model):
    rows = read(model, [post(SLEEPLESS, hour=4), post("The bus was on time.", hour=9)])
    assert symptom_strength(rows.tallies) == pytest.approx([1, 0], abs=0.2)
    day = rows.tallies.sum(0, dtype=np.int32)
    assert SYMPTOMS[symptom_strengths(day).argmax()] == "sleep"
    assert posting_hours(day).tolist() == [0, 1, 0, 1, 0, 0, 0, 0]


def test_the_stored_embedding_keeps_its_direction(model):
    stored = read(model, [post(SLEEPLESS)]).embedding[0].astype(float)
    assert stored @ model.reader.read([SLEEPLESS]).embedding[0] / np.linalg.norm(stored) > 0.999


def test_counts_too_large_to_store_are_clipped(model, monkeypatch):
    short = model.reader.read(["a"])
    monkeypatch.setattr(model.reader, "read", lambda texts: short)
    huge = post("a " * 33_000, followers=10**15, following=-1)
    found = filled(read(model, [huge]).tallies[0])
    assert found["words"] == found["articles"] == 2**15 - 1
    assert found["followers_high"] == found["followers_low"] == 2**15 - 1
    assert "following_known" not in found


def test_no_posts_give_no_rows(model):
    rows = read(model, [])
    assert rows.tallies.shape == (0, len(TALLIES))
    assert rows.embedding.shape == (0, model.reader.width)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.text(max_size=60), st.booleans()), min_size=1, max_size=5))
def test_any_text_gives_the_same_row_alone_and_in_company(model, drawn):
    posts = [post(text, repost=repost) for text, repost in drawn]
    together = read(model, posts).tallies
    alone = np.concatenate([read(model, [one]).tallies for one in posts])
    counts = slice(COLUMN["rated"] + 1)
    assert together.min() >= 0
    np.testing.assert_array_equal(together[:, counts], alone[:, counts])
    np.testing.assert_allclose(together, alone, atol=5)
