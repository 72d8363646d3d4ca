from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2, ttest_ind
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from detectors.batch import Batch
from detectors.fitting.systems import behaviour, find, phq9, words
from detectors.fitting.systems.folds import at_most, stratified
from detectors.fitting.systems.system import Options, Sample, System, held_out_scores
from detectors.records.days import Words
from detectors.records.tallies import MEASURES
from detectors.systems.behaviour import FEATURES, features, standardised
from detectors.systems.phq9 import VARIABLES, ratios
from detectors.timelines import join
from tests.detectors.made import WIDTH, random_windows

OPTIONS = Options(device=torch.device("cpu"), steps=5)
WINDOWS = join([random_windows(seed) for seed in range(3)])
LABELS = np.arange(len(WINDOWS)) % 2
SAMPLE = Sample(WINDOWS, LABELS, np.arange(len(LABELS)), SimpleNamespace(id="", width=WIDTH), None)


@given(st.lists(st.integers(0, 1), min_size=1, max_size=40), st.integers(2, 6))
def test_folds_test_each_account_once_and_hold_both_classes(labels, count):
    labels = np.array(labels)
    folds = stratified(labels, count, 0)
    assert bool(folds) == (min(labels.sum(), (1 - labels).sum()) >= 2)
    if folds:
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(labels)))
    for train, test in folds:
        assert not set(train) & set(test)
        assert set(labels[train]) == set(labels[test]) == {0, 1}


def test_a_capped_sample_keeps_the_share_of_cases():
    labels = np.repeat([0, 1], [900, 100])
    assert np.bincount(labels[at_most(labels, 50, 0)]).tolist() == [45, 5]
    assert at_most(labels, 5000, 0).tolist() == list(range(1000))


def test_a_held_out_score_comes_from_a_fit_without_that_account():
    def fit(train, *_):
        return SimpleNamespace(score=lambda test, _: np.isin(test.ids, train.ids))

    assert not held_out_scores(System(fit=fit), None, SAMPLE, OPTIONS, 4).any()


@pytest.mark.parametrize("name", ["behaviour", "phq9", "mood2content"])
def test_each_ablation_is_another_model(name):
    system, _ = find(name)
    scores = [
        system.fit(SAMPLE, OPTIONS, variant).score(SAMPLE, OPTIONS.device)
        for variant in (None, *system.variants)
    ]
    assert all(((each > 0) & (each < 1)).all() for each in scores)
    assert len({each.tobytes() for each in scores}) == len(scores)


def test_the_groups_divide_the_43_measures_between_them():
    assert sorted(name for group in behaviour.GROUPS.values() for name in group) == sorted(MEASURES)
    assert len(FEATURES) == 172


def test_the_tensors_decide_as_scikit_learn_does():
    half = len(SAMPLE) // 2
    served = behaviour.fit(SAMPLE.take(np.arange(half)), OPTIONS, None).detectors["behaviour"]
    batch = Batch(WINDOWS, "cpu")
    points = standardised(features(batch).asinh(), served.mean, served.inverse_spread).numpy()
    reduced = PCA(behaviour.VARIANCE_KEPT).fit(points[:half]).transform(points)
    machine = SVC(gamma="scale", class_weight="balanced").fit(reduced[:half], LABELS[:half])
    expected = machine.decision_function(reduced) - machine.intercept_
    np.testing.assert_allclose(served.margin(batch), expected, atol=2e-3)


def test_t_tests_skip_missing_values_and_are_corrected():
    random, labels = np.random.default_rng(0), np.arange(60) % 2
    values = random.normal(size=(60, 172))
    values[:, 0] += 2 * labels
    values[:7, 0], values[:, 1], values[:, 2] = np.nan, np.nan, 3
    table = behaviour.t_tests(values, labels)
    expected = ttest_ind(*(values[7:, 0][labels[7:] == side] for side in (1, 0)), equal_var=False)
    assert (table[0]["t"], table[0]["p_bonferroni"] / 172) == pytest.approx(tuple(expected))
    assert [n for n, row in enumerate(table) if row["significant"] == "yes"] == [0]
    assert sum(row["p"] < 0.05 for row in table) > 3


def made_regression():
    """Columns 0 and 1 matter, 2 stands in for 0, and 3 is noise."""
    random = np.random.default_rng(1)
    values = random.normal(size=(2000, 4))
    values[:, 2] = values[:, 0] + 0.2 * values[:, 2]
    return values, (values[:, 0] - values[:, 1] + random.logistic(size=2000) > 0).astype(int)


def test_stepwise_selection_drops_the_stand_in_and_the_noise():
    kept, dropped = phq9.select(*made_regression(), [0, 1, 2, 3])
    assert kept == [0, 1]
    assert [(n, why.split()[0]) for n, why in dropped.items()] == [(2, "VIF"), (3, "p")]


def test_vif_and_p_values_agree_with_their_definitions():
    values, labels = made_regression()
    explained = (
        LinearRegression().fit(values[:, 1:], values[:, 0]).score(values[:, 1:], values[:, 0])
    )
    assert phq9.inflation(values)[0] == pytest.approx(1 / (1 - explained))

    def deviance(table):
        chances = LogisticRegression(C=np.inf, tol=1e-9).fit(table, labels).predict_proba(table)
        return 2 * log_loss(labels, chances, normalize=False)

    expected = chi2.sf(deviance(values[:, :3]) - deviance(values), 1)
    assert phq9.p_values(values, labels)[3] == pytest.approx(expected, abs=0.01)


def test_a_variable_that_separates_the_classes_is_kept():
    values, _ = made_regression()
    assert phq9.select(values[:30, 1:], (values[:30, 1] > 0).astype(int), [0, 1, 2])[0] == [0]


def test_the_coefficient_table_is_the_model():
    fitted = phq9.fit(SAMPLE, OPTIONS, None)
    *rows, intercept = fitted.tables["coefficients"]
    values = ratios(Batch(WINDOWS, "cpu"))
    odds = sum(row["estimate"] * values[:, VARIABLES.index(row["variable"])] for row in rows)
    scores = fitted.score(SAMPLE, OPTIONS.device)
    np.testing.assert_allclose(scores, (odds + intercept["estimate"]).sigmoid(), atol=1e-6)
    assert scores.mean() == pytest.approx(LABELS.mean(), abs=1e-5)


def test_the_word_regression_scores_as_scikit_learn_does_and_keeps_no_rare_word():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["tea", "rain", "bus", "tired"], 5)) for _ in range(12)]
    texts[0] += " zanzibar"
    fetchers = [partial(Words, [text], np.array([27]), None) for text in texts]
    sample = SAMPLE.take(np.arange(12))
    windows = replace(sample.windows, rows=np.ones((12, 28), np.int64), words=fetchers)
    sample = replace(sample, windows=windows)
    fitted = words.fit(sample, OPTIONS, None)
    assert "zanzibar" not in fitted.detectors["words"].settings.vocabulary
    table = TfidfVectorizer(min_df=3, sublinear_tf=True).fit_transform(texts)
    expected = LogisticRegression(C=10).fit(table, sample.labels).predict_proba(table)[:, 1]
    np.testing.assert_allclose(fitted.score(sample, OPTIONS.device), expected, atol=1e-6)
