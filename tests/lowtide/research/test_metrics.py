import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from lowtide.research import metrics
from lowtide.research.metrics import Confusion

NONE = np.nan
LABELS = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0])
ALERT_AT = np.array([3, 20, 60, NONE, 8, NONE, NONE, NONE, NONE, NONE])
SCORES = np.array([0.9, 0.7, 0.4, 0.2, 0.8, 0.3, 0.15, 0.1, 0.05, 0.01])
ONCE = np.ones((1, 10))


@pytest.mark.parametrize(
    ("measured", "expected"),
    [
        (metrics.erde(LABELS, ALERT_AT, 5, ONCE), 0.351920),
        (metrics.erde(LABELS, ALERT_AT, 50, ONCE), 0.239995),
        (Confusion.of(LABELS, ALERT_AT > 0, ONCE).f1, 0.75),
        (metrics.latency(LABELS, ALERT_AT, ONCE), 20),
        (metrics.speed(LABELS, ALERT_AT, ONCE), 0.926035),
        (metrics.f_latency(LABELS, ALERT_AT, ONCE), 0.694526),
        (metrics.precision_at_rank(LABELS, SCORES, 10), 0.4),
        (metrics.ndcg(LABELS, SCORES, 10), 0.892754),
    ],
)
def test_a_worked_example(measured, expected):
    assert measured == pytest.approx(expected, abs=5e-7)


def test_never_alerting_costs_the_prevalence():
    never = np.full(10, NONE)
    assert metrics.erde(LABELS, never, 5, ONCE) == pytest.approx(0.4)
    assert metrics.f_latency(LABELS, never, ONCE) == 0
    assert np.isnan(metrics.latency(LABELS, never, ONCE))


def test_a_good_test_of_a_rare_condition_is_mostly_wrong():
    confusion = Confusion(*np.array([[90.0], [10], [100], [100]]))
    assert confusion.precision_at(0.05) == pytest.approx(0.045 / (0.045 + 0.095))


# A label, a score that often ties, and how many times a resample drew the account.
accounts = st.tuples(st.integers(0, 1), st.integers(0, 20), st.integers(0, 3))


@given(st.lists(accounts, max_size=30))
def test_weights_give_what_scikit_learn_gives_on_the_resample(rows):
    labels, scores, weights = np.array([(0, 7, 1), (1, 9, 1), *rows]).T
    scores, row = scores / 20, weights[None].astype(float)
    y, s = labels.repeat(weights), scores.repeat(weights)
    assert metrics.auroc(labels, scores, row) == pytest.approx(sk.roc_auc_score(y, s))
    assert metrics.auprc(labels, scores, row) == pytest.approx(sk.average_precision_score(y, s))
    assert metrics.brier(labels, scores, row) == pytest.approx(sk.brier_score_loss(y, s))
    assert metrics.median(scores, row) == pytest.approx(np.median(s))
    assert metrics.ndcg(y, s, 10) == pytest.approx(sk.ndcg_score([y], [s], k=10))
    confusion = Confusion.of(labels, scores > 0.4, row)
    expected = sk.precision_recall_fscore_support(y, s > 0.4, average="binary")[:3]
    assert np.ravel([confusion.precision, confusion.recall, confusion.f1]) == pytest.approx(
        expected
    )
    shares, means = calibration_curve(y, s, n_bins=metrics.CALIBRATION_BINS)
    sizes = metrics.bins(s).sum(0)
    error = np.average(np.abs(shares - means), weights=sizes[sizes > 0])
    assert metrics.calibration_error(labels, scores, row) == pytest.approx(error)


def test_one_class_has_no_auroc():
    assert np.isnan(metrics.auroc(np.zeros(10, int), SCORES, ONCE))


def test_tied_accounts_rank_alike_in_any_order():
    labels = np.repeat([1, 0], [5, 15])
    assert metrics.precision_at_rank(labels, np.zeros(20), 10) == 0.25


def test_intervals_cover_the_true_auroc_about_95_times_in_100():
    random, labels, covered = np.random.default_rng(0), np.repeat([0, 1], 40), 0
    for seed in range(200):
        scores = random.normal(labels)  # whose AUROC is 0.7602
        draws = [metrics.auroc(labels, scores, w) for w in metrics.resamples(labels, 300, seed)]
        low, high = metrics.interval(np.concatenate(draws))
        covered += low < 0.7602 < high
    assert 180 <= covered <= 198
