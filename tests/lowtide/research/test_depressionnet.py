"""DepressionNet with a real, small summariser."""

import numpy as np
import pytest

import lowtide as api
from detectors.model import Model
from detectors.records.days import Words
from detectors.systems.summaries import EXTRACTED_POSTS, Summariser, nearest_to_centres, select
from stream.pipeline import Pipeline
from tests.support.cohorts import invented, write_cohort
from tests.support.people import EVERYDAY, SYMPTOMS, enrol, query

SMALL = "google-t5/t5-small"
POSTS, ROWS = invented(8, days=8)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), POSTS, ROWS)


def test_extraction_takes_one_post_from_each_topic():
    random = np.random.default_rng(0)
    topics = np.repeat(np.arange(4), [40, 3, 20, 1])
    points = 100 * np.eye(8)[topics] + random.normal(size=(len(topics), 8))
    assert topics[nearest_to_centres(points, 4)].tolist() == [0, 1, 2, 3]
    assert len(nearest_to_centres(np.ones((30, 8)), 4)) == 1


def test_the_ablations_take_other_posts():
    words = Words(["text"] * 30, np.zeros(30, np.int64), np.eye(30, dtype=np.int8))
    assert select(words, "first_posts").tolist() == list(range(EXTRACTED_POSTS))
    assert select(words, "last_posts").tolist() == list(range(30 - EXTRACTED_POSTS, 30))
    assert len(set(select(words, "random_posts"))) == EXTRACTED_POSTS


def test_it_replays_with_its_training_scores_and_summarises_only_closed_days(
    cohort, tmp_path, database, monkeypatch
):
    trained = api.train("depressionnet", *cohort, out=tmp_path / "model", summariser=SMALL)
    scores = trained.scores
    assert scores[scores["label"] == 1]["score"].min() > scores[scores["label"] == 0]["score"].max()
    held = b"".join(p.read_bytes() for p in (tmp_path / "model").rglob("*") if p.is_file())
    assert not any(text.encode() in held for text in (*EVERYDAY, *SYMPTOMS))

    two = write_cohort(tmp_path, [post for post in POSTS if post.account < "p02"], ROWS[:2])
    replayed = api.replay(*two, model=tmp_path / "model")
    both = scores.merge(replayed.scores, on=["account", "day", "state"])
    assert both["risk"].tolist() == pytest.approx(scores["score"][:2].tolist(), abs=1e-4)
    assert "p01" in set(replayed.alerts["account"])

    enrol(database, "p00")
    *earlier, last = [post for post in POSTS if post.account == "p00"]
    pipeline = Pipeline(database, Model.load(tmp_path / "model", "cpu"))
    pipeline.process(earlier, last.at)
    monkeypatch.delattr(Summariser, "tokens")
    assert pipeline.process([last], last.at).done["posts"] == 1
    closing_risk = query(database, "SELECT risk FROM scores ORDER BY day DESC LIMIT 1")
    assert query(database, "SELECT risk FROM timelines") == closing_risk != [(None,)]


@pytest.mark.parametrize("variant", ["behaviour_only", "last_posts"])
def test_an_ablation_generates_nothing(variant, cohort, tmp_path, monkeypatch):
    monkeypatch.delattr(Summariser, "_generate")
    trained = api.train(f"depressionnet:{variant}", *cohort, out=tmp_path, summariser=SMALL)
    assert trained.scores["score"].round().tolist() == trained.scores["label"].tolist()


def test_a_summariser_that_cannot_be_loaded_is_named(cohort, tmp_path):
    with pytest.raises(api.LowtideError, match="Cannot load the summariser"):
        api.train("depressionnet", *cohort, out=tmp_path / "model", summariser=str(tmp_path))
