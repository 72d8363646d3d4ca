import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import lowtide as api
from lowtide.research import baselines
from tests.support.cohorts import invented, write_cohort, write_rows
from tests.support.people import EVERYDAY, SYMPTOMS, at, timeline

POSTS, ROWS = invented(16, days=12)
QUICK = {"folds": 2, "repeats": 1, "resamples": 50}
HOSTILE = "=<script>alert(1)</script>"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), POSTS, ROWS)


@pytest.fixture(scope="module")
def trained(cohort, tmp_path_factory):
    return api.train("phq9", *cohort, out=tmp_path_factory.mktemp("model") / "mine").folder


@pytest.fixture(scope="module")
def compared(cohort, tmp_path_factory):
    """Everything at once, with a labelled account that has no posts."""
    folder = tmp_path_factory.mktemp("compared")
    rows = [*ROWS, ROWS[1] | {"account": HOSTILE}]
    table = pd.DataFrame(rows).assign(site=[HOSTILE] * 8 + ["south"] * 9)
    theirs = [
        {"account": row["account"], "score": 5 * row["label"] - 9, "alert_at": row["label"] or ""}
        for row in ROWS[:-2]
    ]
    result = api.evaluate(
        cohort[0],
        table,
        out=folder,
        models="bundled",
        systems="phq9",
        ablations=True,
        scores=write_rows(folder / "theirs.csv", theirs),
        by="site",
        **QUICK | {"repeats": 2},
    )
    return result, folder


def test_every_detector_meets_every_account(compared):
    result, folder = compared
    names = ["bundled", "phq9", "phq9:related_only", "theirs", "never_alert", *baselines.FITTED]
    assert list(result.metrics.index) == names
    assert set(result.predictions.groupby(["detector", "repeat"])["account"].nunique()) == {17}
    folds = pd.read_csv(folder / "folds.csv")
    assert len(folds) == len(folds.drop_duplicates(["account", "repeat"])) == 2 * 17
    assert json.loads((folder / "settings.json").read_text())["repeats"] == 2


def test_the_figures_follow_from_the_saved_predictions(compared):
    result, folder = compared
    saved = pd.read_csv(folder / "predictions.csv").fillna({"score": -99})
    for name, own in saved.groupby("detector"):
        for key, measure in (("auroc", roc_auc_score), ("auprc", average_precision_score)):
            each = [measure(r["label"], r["score"]) for _, r in own.groupby("repeat")]
            assert result.metrics.loc[name, key] == pytest.approx(np.mean(each))
    top = json.loads((folder / "metrics.json").read_text())
    assert top["auroc"] == result.metrics.loc["bundled", "auroc"]
    assert top["intervals"]["auroc"][0] <= top["auroc"] <= top["intervals"]["auroc"][1]
    assert top["coverage"] == pytest.approx(16 / 17)
    assert top["detectors"]["never_alert"]["erde50"] == pytest.approx(9 / 17)
    assert top["detectors"]["theirs"]["recall"] == pytest.approx(7 / 9)
    assert top["detectors"]["theirs"]["coverage"] == pytest.approx(14 / 17)
    assert result.metrics.loc["tfidf_logistic", "auroc"] > 0.85
    assert result.groups.query("detector == 'phq9'")["accounts"].tolist() == [8, 9]


def test_the_folder_holds_no_post_and_runs_no_name(compared):
    _, folder = compared
    page = (folder / "report.html").read_text()
    assert all(title in page for title in ("ROC", "Precision-recall", "Calibration", "burden"))
    assert "<script" not in page
    assert "nan" not in page.replace("prevalence", "").split("</style>")[1]
    assert f",'{HOSTILE}," in (folder / "predictions.csv").read_text()
    everything = "".join(path.read_text() for path in folder.iterdir())
    assert not any(text in everything for text in (*EVERYDAY, *SYMPTOMS))


def test_alerts_and_scores_are_those_of_a_replay(tmp_path):
    """Long enough for a baseline, which an open episode freezes and a silence leaves alone."""
    days = [*range(130), *range(170, 200)]
    unwell = {*range(45, 62), *range(105, 120), *range(180, 200)}
    posts = timeline("case", days, unwell=unwell) + timeline("noisy", days, unwell=unwell)
    rows = [
        {"account": "case", "timezone": "Asia/Tokyo", "label": 1, "onset": at(195).date()},
        {"account": "noisy", "timezone": "UTC", "label": 0, "onset": ""},
    ]
    paths = write_cohort(tmp_path, posts, rows)
    result, replayed = api.evaluate(*paths, **QUICK), api.replay(*paths)
    ours = result.predictions.query("detector == 'bundled'").merge(replayed.scores)
    assert ours["score"].tolist() == pytest.approx(ours["risk"].tolist(), abs=6e-5)
    opened = replayed.alerts.query("type == 'alert.opened' and severity != 'urgent'")
    first = pd.to_datetime(opened.groupby("account")["day"].min())
    assert ours["alert_day"].tolist() == first.tolist()

    figures = result.metrics.loc["bundled"]
    assert figures["lead_time_days"] == (at(195).date() - first["case"].date()).days
    watched = (replayed.scores["account"] == "noisy").sum()
    false = (opened["account"] == "noisy").sum()
    assert false > 1
    assert figures["false_alerts_per_person_year"] == pytest.approx(false / watched * 365.25)
    read = sum(p.account == "noisy" and p.created_at.date() <= first["noisy"].date() for p in posts)
    assert ours["alert_at"].iloc[1] == read
    assert "too few cases or controls to fit the baselines" in result.warnings[0]


def test_a_model_is_refused_on_its_own_training_accounts(cohort, trained):
    with pytest.raises(api.LowtideError, match=r"overlap.*16 of 16"):
        api.evaluate(*cohort, models=trained)
    result = api.evaluate(*cohort, models=trained, allow_overlap=True, **QUICK)
    assert "flatter" in result.warnings[0]


def test_erisk_decides_post_by_post_and_a_model_is_never_refitted(trained, tmp_path):
    posts, rows = invented(8, days=12, prefix="new", seed=1)
    paths = write_cohort(tmp_path, posts, rows)
    daily = api.evaluate(*paths, models=trained, **QUICK)
    flipped = pd.DataFrame(rows).eval("label = 1 - label")
    erisk = api.evaluate(paths[0], flipped, models=trained, protocol="erisk", **QUICK)
    one, other = (each.predictions.query("detector == 'mine'") for each in (daily, erisk))
    assert one["score"].tolist() == other["score"].tolist()
    assert (daily.metrics.loc["mine", "auroc"], erisk.metrics.loc["mine", "auroc"]) == (1, 0)
    cases = one["label"] == 1
    # The fifth post is the first that can be scored, and an episode must then hold for three days.
    assert other["alert_at"][cases].min() == 5
    assert one["alert_at"][cases].min() == 10
    assert erisk.metrics.loc["mine", "ndcg_at_10_after_100"] < 0.7


def test_shuffled_labels_bring_what_was_perfect_to_chance(tmp_path):
    paths = write_cohort(tmp_path, *invented(120, days=4))
    real = api.evaluate(*paths, systems="mood2content", **QUICK).metrics["auroc"]
    shuffled = api.evaluate(*paths, systems="mood2content", shuffle_labels=True, **QUICK)
    assert real["mood2content"] > 0.95
    assert shuffled.metrics["auroc"].between(0.3, 0.7).all()


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"split": "holdout"}, {}, "Line 2.*train, val or test"),
        ({"split": "train"}, {}, "names no test account"),
        ({"label": 1}, {"systems": "phq9"}, "at least 2 cases and 2 controls"),
        ({}, {"by": "age"}, "no column age"),
        ({}, {"prevalence": 5}, "between 0 and 1"),
        ({}, {"folds": 1}, "folds must be from 2"),
        ({}, {"ablations": True}, "add --system"),
        ({}, {"models": "nowhere"}, "is not a model"),
    ],
)
def test_an_evaluation_that_cannot_work_says_why(cohort, columns, options, message):
    with pytest.raises(api.LowtideError, match=message):
        api.evaluate(cohort[0], pd.DataFrame(ROWS).assign(**columns), **options)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"account": "p00", "risk": 1}, "no column called score"),
        ({"account": "p00", "score": "high"}, "line 2: score must be a number"),
        ({"account": "p00", "score": 1, "alert_at": 0}, "counts posts from 1"),
        ({"account": "other", "score": 1}, "none of the labelled accounts"),
    ],
)
def test_a_faulty_score_file_says_where(cohort, tmp_path, row, message):
    with pytest.raises(api.LowtideError, match=message):
        api.evaluate(*cohort, scores=write_rows(tmp_path / "theirs.csv", [row]))
