"""Each fast path against plain fp32."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel, AutoTokenizer

from detectors.reader import Reader, general
from detectors.reader.base import base_file
from detectors.reader.folder import Spec, Weights
from detectors.reader.heads import LOGITS, probabilities
from detectors.reader.int8 import WEIGHT_LIMIT, dequantised
from detectors.reader.pieces import Cutter
from detectors.reader.stack import PackedEncoder, Stack
from detectors.records.errors import LowtideError

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
on_each = pytest.mark.parametrize(
    "device", [CPU, pytest.param(CUDA, marks=pytest.mark.cuda)], ids=str
)


@pytest.fixture(scope="module")
def pieces(tokenizer_file, texts):
    return Cutter(Tokenizer.from_file(tokenizer_file)).first_pieces(texts)


@pytest.fixture(scope="module", params=["bert", "roberta", "distilbert"])
def other(request, reader, tmp_path_factory):
    """The weights of a reader on a small random encoder of each family."""
    folder, spec = tmp_path_factory.mktemp("base"), reader.weights.spec
    torch.manual_seed(0)
    shape = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = AutoConfig.for_model(request.param, vocab_size=30522, initializer_range=0.1, **shape)
    AutoModel.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(base_file(spec, "tokenizer.json").parent).save_pretrained(folder)
    tuned = {"embeddings.LayerNorm.bias": torch.randn(64)}
    return Weights(Spec(str(folder)), tuned, torch.randn(LOGITS, 128), torch.zeros(LOGITS))


@on_each
def test_the_bundled_reader_agrees_with_fp32(reader, texts, pieces, device):
    weights = reader.weights
    base = load_file(base_file(weights.spec, "model.safetensors"))
    tensors = dequantised(weights.encoder) | {"words": base["embeddings.word_embeddings.weight"]}
    with torch.no_grad():
        plain = PackedEncoder(Stack(tensors, heads=12, epsilon=1e-12), CPU).encode(pieces, 1024)
    fast = Reader(weights, device).features(texts)

    assert torch.cosine_similarity(fast, plain).min() > 0.995
    one, other = (
        probabilities(x @ weights.head_weight.T + weights.head_bias) for x in (fast, plain)
    )
    assert (one - other).abs().mean() < 0.002
    assert (one - other).abs().max() < (0.08 if device == CPU else 0.01)


def test_weights_cannot_saturate_a_cpu_without_vnni(reader):
    integers = [one for one in reader.weights.encoder.values() if one.dtype == torch.int8]
    assert max(one.int().abs().max() for one in integers) == WEIGHT_LIMIT
    assert torch.iinfo(torch.int16).max >= 2 * 255 * WEIGHT_LIMIT


@on_each
def test_any_encoder_agrees_with_transformers(other, texts, pieces, device, tmp_path):
    model = AutoModel.from_pretrained(other.spec.base)
    model.load_state_dict(other.encoder, strict=False)
    with torch.no_grad():
        runs = np.split(pieces.ids, pieces.offsets[1:-1])[:30]
        states = [model(torch.from_numpy(ids)[None])[0][0] for ids in runs]
        plain = torch.stack([torch.cat([one.mean(0), one[0]]) for one in states])
        if model.config.model_type != "distilbert":
            packed = PackedEncoder(general.as_stack(model), CPU).encode(pieces, 300)
            torch.testing.assert_close(packed[:30], plain, atol=1e-4, rtol=0)
    other.save(tmp_path)
    fast = Reader.load(tmp_path, device).features(texts[:30])
    torch.testing.assert_close(fast, plain, atol=1e-4 if device == CPU else 0.03, rtol=0)


def test_tensors_that_do_not_fit_the_base_are_refused(other):
    with pytest.raises(LowtideError, match="does not fit its base"):
        Reader(replace(other, encoder={"embeddings.LayerNorm.bias": torch.zeros(3)}), CPU)


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu_at_any_batch_size(reader, texts):
    fast = Reader(reader.weights, CUDA)
    expected, read = reader.read(texts), fast.read(texts)
    assert fast.id == reader.id
    assert (expected.embedding * read.embedding).sum(1).min() > 0.995
    for name in "sentiment", "emotion", "affect", "related", "symptoms", "own_symptoms":
        np.testing.assert_allclose(getattr(read, name), getattr(expected, name), atol=0.08)
    alone = np.concatenate([fast.read([text]).own_symptoms for text in texts])
    np.testing.assert_allclose(alone, read.own_symptoms, atol=0.01)


@pytest.mark.cuda
def test_a_nearly_full_gpu_still_reads(reader, texts):
    fast = Reader(reader.weights, CUDA)
    expected = fast.read(texts).symptoms
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved(CUDA) + 150e6
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info(CUDA)[1], CUDA)
    try:
        read = fast.read(texts * 30)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, CUDA)
    assert fast._batch_tokens < 131_072
    np.testing.assert_allclose(read.symptoms[-len(texts) :], expected, atol=0.01)
