import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from detectors.reader import Reader, choose_device
from detectors.reader import reader as reading
from detectors.reader.folder import Spec
from detectors.reader.heads import by_task
from detectors.records.errors import LowtideError

CPU = torch.device("cpu")


def assert_same(one, other, rows=slice(None)):
    for name, values in asdict(one).items():
        np.testing.assert_allclose(values, getattr(other, name)[rows], atol=1e-5, err_msg=name)


def test_readings_are_probabilities_and_unit_embeddings(reader, texts):
    read = reader.read([*texts, " ", "\0", "\ud83d", "x" * 100_000, "🙂a" * 500])
    np.testing.assert_allclose(np.linalg.norm(read.embedding, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(read.sentiment.sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(read.emotion.sum(1), 1, atol=1e-5)
    for values in read.affect, read.related, read.symptoms, read.own_symptoms:
        assert values.dtype == np.float32
        assert ((values >= 0) & (values <= 1)).all()
    assert not read.urgent[-5:].any()


def test_no_texts_give_no_rows(reader):
    read = reader.read([])
    assert read.embedding.shape == (0, reader.width)
    assert read.urgent.shape == (0,)


def test_a_reading_does_not_depend_on_batch_mates_or_chunks(reader, texts, monkeypatch):
    together = reader.read(texts)
    for row, text in enumerate(texts):
        assert_same(reader.read([text]), together, [row])
    monkeypatch.setattr(reading, "CHUNK_TEXTS", 7)
    monkeypatch.setattr(reading, "CHUNK_CHARACTERS", 300)
    assert_same(reader.read(texts), together)


def test_heads_on_the_features_give_the_readings(reader, texts):
    logits = reader.features(texts[:20]) @ reader.weights.head_weight.T + reader.weights.head_bias
    expected = reader.read(texts[:20]).symptoms
    np.testing.assert_allclose(by_task(logits)["symptoms"].sigmoid(), expected, atol=1e-5)


def test_the_batch_shrinks_until_it_fits_in_memory(reader, reader_folder, texts, monkeypatch):
    cramped = Reader.load(reader_folder, CPU)
    encode, room = cramped._encoder.encode, 200

    def limited(pieces, max_tokens):
        if max_tokens > room:
            raise torch.OutOfMemoryError
        return encode(pieces, max_tokens)

    monkeypatch.setattr(cramped._encoder, "encode", limited)
    assert_same(cramped.read(texts), reader.read(texts))
    room = 0
    with pytest.raises(LowtideError, match="too little free memory"):
        cramped.read(texts)


def test_a_saved_reader_keeps_its_id_and_new_weights_change_it(reader, texts, tmp_path):
    reader.save(tmp_path / "copy")
    copy = Reader.load(tmp_path / "copy", CPU)
    assert copy.id == reader.id
    assert_same(copy.read(texts[:9]), reader.read(texts[:9]))
    assert replace(reader.weights, head_bias=reader.weights.head_bias + 1e-3).digest() != reader.id


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("reader.json", b"[]"),
        ("reader.json", b'{"format": 2, "base": "x"}'),
        ("reader.json", b'{"format": 1}'),
        ("reader.safetensors", b"cut short"),
    ],
)
def test_a_damaged_folder_is_named(reader, tmp_path, name, content):
    reader.save(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(LowtideError, match=f"{tmp_path} does not hold a usable reader"):
        Reader.load(tmp_path, CPU)


def test_missing_layers_and_wrong_heads_are_refused(reader):
    weights = reader.weights
    holed = {name: one for name, one in weights.encoder.items() if name != "layers.1.out.bias"}
    with pytest.raises(LowtideError, match="layers are incomplete"):
        Reader(replace(weights, encoder=holed), CPU)
    with pytest.raises(LowtideError, match="heads do not fit"):
        Reader(replace(weights, head_weight=weights.head_weight[:, :10]), CPU)


def test_a_base_that_cannot_be_had_is_explained(reader, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(LowtideError, match="Could not get the encoder nobody/nothing"):
        Reader(replace(reader.weights, spec=Spec("nobody/nothing", compact=True)), CPU)


def test_a_cached_reader_starts_without_transformers_network_or_files(
    reader, reader_folder, tmp_path
):
    from huggingface_hub.constants import HF_HUB_CACHE

    script = f"""
import pathlib, sys
used = []
sys.addaudithook(lambda event, _: event.startswith("socket.connect") and used.append(event))
from detectors.reader import Reader, choose_device
reader = Reader.load(pathlib.Path({str(reader_folder)!r}), choose_device("cpu"))
reader.read(["hello"])
print(reader.id, "transformers" in sys.modules, used)
"""
    settings = {
        "HOME": str(tmp_path),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "HF_ENDPOINT": "http://127.0.0.1:9",
        "PYTHONPATH": str(reader_folder.parents[2]),
    }
    command = [sys.executable, "-c", script]
    ran = subprocess.run(command, env=settings, cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout == f"{reader.id} False []\n", ran.stderr
    assert list(tmp_path.iterdir()) == []


def test_choose_device():
    assert choose_device("cpu") == CPU
    assert choose_device(None).type == ("cuda" if torch.cuda.is_available() else "cpu")
    with pytest.raises(LowtideError, match="not available"):
        choose_device("cuda:99")
    for name in "gpu", "cuda:", "cuda:-1":
        with pytest.raises(LowtideError, match="Unknown device"):
            choose_device(name)
