import json

import pandas as pd
import pytest

import lowtide as api
from detectors.fitting.systems import NAMES
from tests.support.cohorts import invented, write_cohort, write_rows
from tests.support.people import EVERYDAY, SYMPTOMS

POSTS, ROWS = invented(16, days=12, prefix="person")
LIGHT = ("behaviour", "phq9", "mood2content", "ensemble", "words")


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), POSTS, ROWS)


@pytest.mark.parametrize("system", LIGHT)
def test_a_trained_folder_replays_with_the_scores_it_gave_in_training(system, cohort, tmp_path):
    trained = api.train(system, *cohort, out=tmp_path, folds=0)
    replayed = api.replay(*cohort, model=tmp_path)
    both = trained.scores.merge(replayed.scores, on=["account", "day", "state"])
    assert len(both) == len(ROWS)
    assert both["risk"].tolist() == pytest.approx(both["score"].tolist(), abs=6e-5)
    assert both[both["label"] == 1]["score"].min() > both[both["label"] == 0]["score"].max()
    assert set(replayed.alerts["account"]) >= set(both[both["label"] == 1]["account"])
    held = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(text.encode() in held for text in ("person0", *EVERYDAY, *SYMPTOMS))


def test_nothing_about_a_test_account_reaches_the_model(tmp_path):
    rows = [row | {"split": "test" if n >= 10 else "train"} for n, row in enumerate(ROWS)]
    flipped = [row | {"label": 1 - row["label"]} if n >= 10 else row for n, row in enumerate(rows)]
    fewer = [post for post in POSTS if post.account != "person15"]
    for name, posts, table in (("one", POSTS, rows), ("two", fewer, flipped)):
        paths = write_cohort(tmp_path / name, posts, table)
        api.train("mood2content", *paths, out=tmp_path / name / "model", folds=0, steps=5)
    one, two = (tmp_path / name / "model/detectors.safetensors" for name in ("one", "two"))
    assert one.read_bytes() == two.read_bytes()


@pytest.mark.parametrize(
    ("system", "labels", "options", "message"),
    [
        ("svm", None, {}, f"Choose from {NAMES[0]}"),
        ("phq9:none", None, {}, "Its variants: related_only"),
        ("phq9", [1] + [0] * 15, {}, "there are 1 and 15"),
        ("phq9", None, {"gap": 400}, "No window holds a post"),
        ("phq9", None, {"gap": "soon"}, "option gap is not valid"),
        ("phq9", None, {"gaps": 1}, "no option gaps"),
        ("ensemble", None, {"members": "phq9"}, "two or more different systems"),
    ],
)
def test_training_that_cannot_work_says_why(system, labels, options, message, cohort, tmp_path):
    table = pd.DataFrame(ROWS).assign(**{"label": labels} if labels else {})
    with pytest.raises(api.LowtideError, match=message):
        api.train(system, cohort[0], table, out=tmp_path, **options)


def test_a_folder_of_other_files_is_never_overwritten(cohort, tmp_path):
    (tmp_path / "README.md").write_text("My notes")
    with pytest.raises(api.LowtideError, match="Give a new folder"):
        api.train("phq9", *cohort, out=tmp_path)
    assert (tmp_path / "README.md").read_text() == "My notes"


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setattr(api, "find_spec", lambda name: name != "sklearn")
    with pytest.raises(api.LowtideError, match=r"train extra.*sklearn.*pip install"):
        api.train  # noqa: B018


def test_the_commands_from_training_to_purging(lowtide, cohort, tmp_path):
    posts, mine = cohort[0], tmp_path / "mine"
    rows = [
        row | {"split": "test" if n >= 12 else "train", "timezone": "UTC" if row["label"] else ""}
        for n, row in enumerate(ROWS)
    ]
    table = write_rows(tmp_path / "split.csv", rows)
    lowtide("train", "phq9", posts, "--accounts", table, "--out", mine, "--scores", tmp_path / "s")
    card = (mine / "README.md").read_text()
    assert "12 accounts: 6 cases" in card
    assert "AUROC 1.00" in card
    assert "Leakage (collection)" in card
    assert pd.read_csv(mine / "tables/coefficients.csv")["variable"].iloc[-1] == "intercept"
    assert pd.read_csv(tmp_path / "s")["held_out_score"].count() == 12

    out = tmp_path / "out"
    done = lowtide("evaluate", posts, "--accounts", table, "--out", out, "--model", mine, "--json")
    figures = json.loads(done.stdout)
    assert figures == json.loads((out / "metrics.json").read_text())
    assert [figures[key] for key in ("accounts", "auroc", "auprc", "coverage")] == [4, 1, 1, 1]

    assert "person03: removed" in lowtide("cache", "purge", "--account", "person03").stdout
    assert json.loads(lowtide("cache", "list", "--json").stdout)[0]["accounts"] == 15
