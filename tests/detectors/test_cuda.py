import numpy as np
import pytest

from detectors.fitting.written import written
from detectors.measures import describe
from detectors.model import Model
from tests.detectors.made import post, random_windows, windows_of

pytestmark = pytest.mark.cuda


@pytest.fixture(scope="module")
def models():
    return Model.load(device="cpu"), Model.load(device="cuda")


def test_risk_from_text_agrees_with_the_cpu(models):
    sentences = [one for one in written() if one.split == "val"]
    well = [one.text for one in sentences if one.kind in ("everyday", "stress")]
    unwell = [one.text for one in sentences if one.kind == "own"]
    random = np.random.default_rng(0)
    # Symptoms come and go, so that risk passes through its steep middle many times.
    posts = [
        post(str(random.choice(unwell if random.random() < day % 50 / 150 else well)), day, hour)
        for day in range(200)
        for hour in (8, 13, 18, 23)
    ]
    cpu, cuda = (model.score(windows_of(model, posts)) for model in models)
    assert np.ptp(cpu.risk) > 0.5
    assert cuda.states == cpu.states
    np.testing.assert_allclose(cuda.risk, cpu.risk, atol=0.02)


def test_the_same_windows_give_the_same_scores_measures_and_reasons(models):
    windows = random_windows(0)
    cpu, cuda = (model.score(windows) for model in models)
    np.testing.assert_allclose(cuda.detectors, cpu.detectors, atol=1e-4)
    np.testing.assert_allclose(describe(windows, "cuda"), describe(windows, "cpu"), atol=1e-9)
    worst = windows.take(cpu.risk.argsort()[-1:])
    [here], [there] = (model.explain(worst) for model in models)
    assert there.themes == here.themes
    assert there.risk_days[0].weight == pytest.approx(here.risk_days[0].weight, abs=0.01)
