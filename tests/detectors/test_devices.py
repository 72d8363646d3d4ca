import numpy as np
import pytest

from detectors.fitting.written import written
from detectors.measures import describe
from detectors.model import Model
from detectors.reader import encoders
from detectors.reader.int8 import dequantised
from detectors.reader.stack import PackedEncoder, Stack
from tests.detectors.made import post, random_windows, windows_of


@pytest.fixture(params=["fp32", pytest.param("cuda", marks=pytest.mark.cuda)])
def models(request, model, monkeypatch):
    """The 8-bit model on the CPU, and the same on CUDA or in plain fp32."""
    if request.param == "cuda":
        return model, Model.load(device="cuda")

    def plain(tensors, **shape):
        return PackedEncoder(Stack(dequantised(tensors), **shape), model.device)

    monkeypatch.setattr(encoders, "Int8Encoder", plain)
    return model, Model.load(device="cpu")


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
    cpu, other = (model.score(windows_of(model, posts)) for model in models)
    assert np.ptp(cpu.risk) > 0.5
    assert other.states == cpu.states
    # Only the CPU path rounds activations to 8 bits, which shows most where risk is steepest.
    gaps = abs(other.risk - cpu.risk)
    assert np.median(gaps) < 0.005
    assert gaps.max() < 0.04


@pytest.mark.cuda
def test_the_same_windows_give_the_same_scores_measures_and_reasons(model):
    models = model, Model.load(device="cuda")
    windows = random_windows(0)
    cpu, cuda = (each.score(windows) for each in models)
    np.testing.assert_allclose(cuda.detectors, cpu.detectors, atol=1e-4)
    np.testing.assert_allclose(describe(windows, "cuda"), describe(windows, "cpu"), atol=1e-9)
    worst = windows.take(cpu.risk.argsort()[-1:])
    [here], [there] = (each.explain(worst) for each in models)
    assert there.themes == here.themes
    assert there.risk_days[0].weight == pytest.approx(here.risk_days[0].weight, abs=0.01)
