"""A tiny encoder can only learn sentences by heart, so a few stand in for every bundled split."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizerFast

import lowtide as api
from detectors.fitting.corpus import Labelled
from detectors.fitting.reader.examples import symptom_examples
from detectors.fitting.systems.system import Options
from detectors.fitting.tuning import checks, posts
from detectors.fitting.tuning.encoder import Tunable, spec_of
from detectors.fitting.tuning.mood2content import Student
from detectors.fitting.tuning.stopping import descend
from detectors.fitting.tuning.teacher import MoodTeacher
from detectors.model import Model
from detectors.mood2content import Mood2Content, Mood2ContentSettings
from detectors.reader import Reader
from detectors.reader.folder import Weights
from detectors.reader.heads import LOGITS
from detectors.records.events import Post
from detectors.words.tokens import words_of
from lowtide.research.building import build_teacher
from tests.support.cohorts import invented, write_cohort
from tests.support.people import EVERYDAY, STATEMENT, SYMPTOMS, at

CPU = torch.device("cpu")
URGENT = (STATEMENT, "I want to kill myself tonight.", "I wish I were dead.")
NAMED = ("mood", "sleep", "interest", "worth", "energy", "mood", "appetite")
SENTENCES = symptom_examples(
    [Labelled(text, "", "", "everyday", ()) for text in EVERYDAY]
    + [Labelled(text, "", "", "own", (name,)) for text, name in zip(SYMPTOMS, NAMED, strict=True)]
    + [Labelled(text, "", "", "own", ("self_harm",)) for text in URGENT]
)
POSTS, ROWS = invented(8, days=8)


@pytest.fixture(autouse=True)
def _few_sentences(monkeypatch):
    many = SENTENCES.take(np.tile(np.arange(len(SENTENCES.texts)), 10))
    monkeypatch.setattr(checks, "sentences", lambda split: many if split == "train" else SENTENCES)


def tiny_encoder(folder, width=32, *, blank=False):
    words = sorted({word for text in SENTENCES.texts for word in words_of(text.replace("'", " "))})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    BertTokenizerFast(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": width}
    model = BertModel(BertConfig(vocab_size=len(tokens), hidden_size=width, **sizes))
    if blank:
        model.get_input_embeddings().weight.data.zero_()
    model.save_pretrained(folder)
    return str(folder)


def taught(folder, encoder, task, rows, steps=60, device=CPU):
    with (folder / "moods.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "target"), *rows])
    options = Options(device=device, steps=steps, rate=5e-3)
    return build_teacher(task, folder / "moods.csv", folder / "teacher", encoder, options)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def teacher(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mood")
    rows = [
        (f"{one} {other}", label)
        for label, texts in (("joy", EVERYDAY[:7]), ("sadness", SYMPTOMS))
        for one in texts
        for other in texts
    ]
    assert taught(folder, encoder, "emotion", rows).accuracy == 1
    return folder / "teacher"


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), POSTS, ROWS)


def test_a_tuned_model_replays_its_training_scores_and_stays_urgent(teacher, cohort, tmp_path):
    trained = api.train("mood2content", *cohort, out=tmp_path, teacher=teacher, steps=60, rate=3e-3)
    both = trained.scores.merge(api.replay(*cohort, model=tmp_path).scores, on=["account", "day"])
    assert len(both) == len(ROWS)
    assert both["risk"].tolist() == pytest.approx(both["score"].tolist(), abs=6e-5)
    assert both[both["label"] == 1]["score"].min() > both[both["label"] == 0]["score"].max()

    reader = Model.load(tmp_path, "cpu").reader
    read = reader.read(SENTENCES.texts)
    assert read.urgent.tolist() == [text in URGENT for text in SENTENCES.texts]
    figures = trained.tables["reader"].set_index("measure")["after"]
    assert figures["Symptoms, mean average precision"] > 0.9
    assert figures["Related, average precision"] > 0.9
    assert figures["Sentiment, correlation with before"] > 0.8
    base = Tunable(reader.weights.spec, CPU).tensors()
    assert all(not torch.equal(base[name], t) for name, t in reader.weights.encoder.items())
    assert "frozen emotion teacher" in (tmp_path / "README.md").read_text()


def test_a_model_whose_urgent_check_collapsed_is_not_saved(cohort, tmp_path):
    blind = tiny_encoder(tmp_path / "blind", blank=True)
    with pytest.raises(api.LowtideError, match=r"urgent check has collapsed.*before.*after"):
        api.train(
            "mood2content:concatenated", *cohort, out=tmp_path / "out", encoder=blind, steps=5
        )
    assert not any((tmp_path / "out").iterdir())


def test_the_joint_loss_pulls_the_encoder_toward_a_teacher_that_stays_frozen(
    encoder, teacher, cohort_of, model, tmp_path
):
    sample = cohort_of(POSTS, ROWS).sample(model.reader, np.arange(2))
    student, mood = Tunable(spec_of(encoder), CPU), MoodTeacher.load(teacher, CPU).encoder
    detector = Mood2Content(Mood2ContentSettings(32))

    def distance(frozen):
        return Student(detector, student, frozen).loss(sample, 1, 0, np.random.default_rng(0))

    assert distance(Tunable(spec_of(encoder), CPU)).item() == pytest.approx(0, abs=1e-9)
    assert distance(Tunable(spec_of(tiny_encoder(tmp_path / "narrow", 16)), CPU)) > 0
    before = distance(mood)
    before.backward()
    assert all(parameter.grad is None for parameter in mood.parameters())
    torch.optim.SGD(student.parameters(), 0.01).step()
    assert distance(mood) < before


def test_a_heavy_poster_costs_a_few_excerpts_a_day(cohort_of, model):
    flood = [Post("a", str(n), at(n % 2, n / 10), EVERYDAY[n % 11]) for n in range(60)]
    long = Post("a", "long", at(2), " ".join(EVERYDAY * 3))
    sample = cohort_of([*flood, long], [{"account": "a", "label": 1}]).sample(model.reader, [0])
    texts, places = posts.days_of(sample, 0, np.random.default_rng(0))
    assert places.tolist() == [25] * 4 + [26] * 4 + [27]
    assert max(map(len, texts)) <= posts.EXCERPT_CHARACTERS


def test_tuning_sees_the_features_that_the_reader_serves(encoder):
    tunable = Tunable(spec_of(encoder), CPU)
    weights = Weights(tunable.spec, tunable.tensors(), torch.zeros(LOGITS, 64), torch.zeros(LOGITS))
    served = Reader(weights, CPU).features(SENTENCES.texts * 2)
    torch.testing.assert_close(tunable(SENTENCES.texts * 2), served, atol=0.05, rtol=0)


def test_descent_stops_early_and_keeps_the_best_weights():
    layer, seen = torch.nn.Linear(1, 1), []
    scripted = iter([3.0, 1.0, 2.0, 2.0, 2.0, 0.0])

    def held_out_loss():
        seen.append(layer.bias.item())
        return next(scripted)

    steps = ([layer.bias.sum(), layer.weight.sum()] for _ in range(20))
    descent = descend(layer, torch.nn.Linear(1, 1), steps, held_out_loss, steps=20, rate=0.1)
    assert (list(descent.losses), descent.best) == ([2, 4, 6, 8, 10], 4)
    assert seen[0] > layer.bias.item() == seen[1] > seen[2]


def test_a_targeted_teacher_reads_the_target(encoder, tmp_path):
    rows = [
        (f"{one} {other}", label, target)
        for one in EVERYDAY[:6]
        for other in EVERYDAY[:6]
        for label, target in (("positive", "soup"), ("negative", "bus"))
    ]
    done = taught(tmp_path, encoder, "targeted", rows)
    assert (done.accuracy, done.classes) == (1, ("negative", "positive"))
    assert json.loads((tmp_path / "teacher/teacher.json").read_text())["task"] == "targeted"
    with pytest.raises(api.LowtideError, match="not empty"):
        taught(tmp_path, encoder, "targeted", rows)


@pytest.mark.parametrize(
    ("system", "options", "message"),
    [
        ("mood2content", {"teacher": "nowhere"}, "does not hold a teacher"),
        ("mood2content", {"encoder": "any", "rate": 0}, "rate must be above 0"),
        ("phq9", {"encoder": "any"}, "only mood2content"),
        ("ensemble", {"encoder": "any"}, "only mood2content"),
    ],
)
def test_tuning_that_cannot_work_says_why(system, options, message, cohort, tmp_path):
    with pytest.raises(api.LowtideError, match=message):
        api.train(system, *cohort, out=tmp_path, **options)


@pytest.mark.parametrize("shift", [-1000, 1000])
def test_an_urgent_head_that_is_silent_or_always_on_is_refused(shift, model):
    bias = model.reader.weights.head_bias.clone()
    bias[-1] += shift
    broken = Reader(replace(model.reader.weights, head_bias=bias), CPU)
    with pytest.raises(api.LowtideError, match="collapsed"):
        checks.compare(model.reader, broken, [], "")


@pytest.mark.cuda
def test_tuning_on_cuda_is_in_mixed_precision(teacher, cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("LOWTIDE_DEVICE", "cuda")
    kinds = set()

    def note(module, _, output):
        if isinstance(module, torch.nn.Linear) and output.requires_grad:
            kinds.add((output.device.type, module.weight.dtype, output.dtype))

    with torch.nn.modules.module.register_module_forward_hook(note):
        options = {"teacher": teacher, "steps": 60, "rate": 3e-3}
        trained = api.train("mood2content", *cohort, out=tmp_path, **options)
    assert ("cuda", torch.float32, torch.bfloat16) in kinds
    scores = trained.scores.groupby("label")["score"]
    assert scores.min()[1] > scores.max()[0]
    assert Model.load(tmp_path, "cpu").reader.read([STATEMENT]).urgent[0]
