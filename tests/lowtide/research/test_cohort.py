import os
from datetime import date

import numpy as np
import pytest
from msgspec.structs import replace

from detectors.records.errors import LowtideError
from detectors.records.events import Delete, Post, Reply
from detectors.records.tallies import COLUMN
from detectors.states import counts
from lowtide.research import cohort as cohorts
from lowtide.research.cache import Cache
from stream.archives import open_archives
from stream.pipeline import Pipeline
from stream.replay import replay
from stream.tables import read_accounts
from tests.support.cohorts import invented
from tests.support.people import EVERYDAY, SYMPTOMS, at, timeline


def row(account, label=0, onset=None, **more):
    return {"account": account, "label": label, "onset": onset and at(onset).date(), **more}


def sample_of(cohort, model):
    return cohort.sample(model.reader, np.arange(len(cohort)))


def test_windows_are_those_of_the_pipeline(cohort_of, model, database, tmp_path):
    posts = timeline("a", [0, 1, 2, 5, 6, 9, 12, 13, 14, 20, 21])
    events = [
        *posts,
        *(Delete("a", post.id, at(3)) for post in posts[:3]),  # the whole first day
        Delete("a", posts[4].id),
        Delete("a", posts[10].id, at(17)),  # after onset
        replace(posts[7], text=SYMPTOMS[0], edited_at=at(4)),
        replace(posts[8], text=SYMPTOMS[1], edited_at=at(18)),
        Post("a", "answer", at(6, 20), "Yes please!", reply_to="friend", followers=40),
        Post("a", "shared", at(6, 21), SYMPTOMS[2], repost=True),
        Reply("a", "edge", at(6, 19), "friend", "a"),
        *timeline("b", range(22)),
    ]
    rows = [
        row("a", 1, 16, timezone="Pacific/Auckland", consent_from=""),
        row("b", timezone="", consent_from=at(4).date()),
    ]
    cohort = cohort_of(events, rows)
    ours = sample_of(cohort, model).windows

    closed = {}

    def keep(keys, windows):
        for n, (account, day) in enumerate(keys):
            closed[account.ref, day.toordinal()] = windows.take(np.array([n]))

    with open_archives([tmp_path / "posts.jsonl"], now=at(99), scratch=tmp_path) as archive:
        table = read_accounts(tmp_path / "accounts.csv")
        replay(archive, Pipeline(database, model, on_closed=keep), table)
    for n, person in enumerate(cohort.people):
        live = closed[person.row.account, person.end]
        assert ours.length[n] == live.length[0]
        for part in ("tallies", "embedding", "network"):
            mine = getattr(ours.days, part)[ours.rows[n]]
            np.testing.assert_array_equal(mine, getattr(live.days, part)[live.rows[0]])
    assert not np.isnan(ours.days.network).all()


def test_a_gap_cuts_cases_and_controls_alike(cohort_of, model):
    events = timeline("case", range(30)) + timeline("control", range(20))
    cohort = cohort_of(events, [row("case", 1, 20), row("control")], gap=14)
    windows = sample_of(cohort, model).windows
    assert {date.fromordinal(person.end) for person in cohort.people} == {at(5).date()}
    assert windows.length.tolist() == [6, 6]
    assert counts(windows, "posts").sum(1).tolist() == [18, 18]


def test_an_account_with_no_posts_stays_and_one_with_no_label_does_not(cohort_of, model):
    events = timeline("b", range(3)) + timeline("c", range(3)) + timeline("unlisted", [0])
    cohort = cohort_of(events, [row("a", 1), row("b"), row("c", ""), row("d", 1, 9)])
    assert [person.row.account for person in cohort.people] == ["a", "b", "d"]
    assert counts(sample_of(cohort, model).windows, "posts").sum(1).tolist() == [0, 9, 0]


def test_depcov_takes_the_last_28_posting_days(cohort_of, model):
    cohort = cohort_of(
        timeline("a", range(0, 150, 5)), [row("a")], protocol=cohorts.Protocol.DEPCOV
    )
    sample = sample_of(cohort, model)
    assert counts(sample.windows, "posts").tolist() == [[3] * 28]
    assert sample.posts(0).posts[0].created_at == at(10, 9)


def test_the_window_after_a_post_knows_no_later_one(cohort_of, model):
    cohort = cohort_of(timeline("a", [0, 1, 28]), [row("a")])
    (history,) = cohort.histories([0], model.reader)
    windows = history.windows_after(slice(1, 9))
    assert counts(windows, "posts").sum(1).tolist() == [2, 3, 4, 5, 6, 4, 5, 6]
    whole = history.windows([history.end])
    assert model.score(windows).risk[-1] == pytest.approx(model.score(whole).risk[0], abs=1e-6)


def test_posts_that_name_the_season_can_be_left_out(cohort_of, model):
    texts = ["Merry #Christmas2016 all", "Roll on 2017", "I may march on", "It cost £2010"]
    events = [Post("a", str(n), at(n), text) for n, text in enumerate(texts)]
    sample = sample_of(cohort_of(events, [row("a")], without_season=True), model)
    assert [post.text for post in sample.posts(0).posts] == texts[2:]
    assert sample.windows.days.tallies[:, COLUMN["posts"]].sum() == 2


def test_totals_become_labels_at_the_cut_off(cohort_of):
    rows = [{"account": name, "PHQ-9": n} for name, n in zip("abc", (9, 10, ""), strict=True)]
    assert cohort_of(timeline("a", [0]), rows, total="phq9", cutoff=10).labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("rows", "plan", "message"),
    [
        ([row("a", "")], {}, "No account has a label"),
        ([row("z")], {}, "No labelled account has posts"),
        ([row("a", cesd="lots")], {"total": "cesd", "cutoff": 16}, "Line 2.*must be a number"),
        ([row("a")], {"total": "cesd", "cutoff": 16}, "no column cesd"),
        ([row("a")], {"total": "cesd"}, "with its cut-off"),
        ([row("a")], {"gap": -1}, "gap must be"),
    ],
)
def test_a_cohort_that_cannot_be_used_says_why(cohort_of, rows, plan, message):
    with pytest.raises(LowtideError, match=message):
        cohort_of(timeline("a", [0]), rows, **plan)


def test_an_account_past_the_limit_is_refused(cohort_of, monkeypatch):
    monkeypatch.setattr(cohorts, "MAX_EVENTS_AN_ACCOUNT", 5)
    with pytest.raises(LowtideError, match="more than 5 events"):
        cohort_of(timeline("a", [0, 1]), [row("a")])


@pytest.fixture
def encoded(model, monkeypatch):
    """The texts that have gone through the encoder."""
    texts, read = [], model.reader.read
    monkeypatch.setattr(model.reader, "read", lambda some: texts.extend(some) or read(some))
    return texts


def test_an_interrupted_run_resumes_and_only_changes_are_read_again(
    cohort_of, model, encoded, monkeypatch
):
    monkeypatch.setattr(cohorts, "_POSTS_A_PASS", 10)
    posts, rows = invented(4, days=5)

    def interrupt(done):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cohort_of(posts, rows).sample(model.reader, np.arange(4), interrupt)
    assert len(encoded) == 20
    first = sample_of(cohort_of(posts, rows), model).windows
    assert len(encoded) == 40
    again = sample_of(cohort_of(posts, rows), model).windows
    np.testing.assert_array_equal(again.days.embedding, first.days.embedding)
    sample_of(cohort_of([replace(posts[0], text="Changed."), *posts[1:]], rows), model)
    assert encoded[40:] == ["Changed."]


def test_the_cache_is_private_and_a_person_can_be_removed(cohort_of, model, encoded, tmp_path):
    posts, rows = invented(3, days=2, prefix="participant")
    sample_of(cohort_of(posts, rows), model)
    folder = tmp_path / "home" / "cache"
    files = sorted(folder.glob("*/*"))
    assert len(files) == 3
    for file in files:
        assert not file.stat().st_mode & 0o077
        held = file.name.encode() + file.read_bytes()
        assert not any(s[:20].encode() in held for s in ("participant", *EVERYDAY, *SYMPTOMS))

    files[0].write_bytes(files[0].read_bytes()[:300])
    (left := files[1].with_suffix(".unfinished")).touch()
    os.utime(left, (0, 0))
    sample_of(cohort_of(posts, rows), model)
    assert len(encoded) == 12 + 4
    assert not left.exists()
    cache = Cache(folder)
    assert cache.forget(["participant01", "stranger"]) == ["participant01"]
    assert [holding.accounts for holding in cache.holdings()] == [2]
    assert cache.purge() == 2
    assert not list(folder.iterdir())
