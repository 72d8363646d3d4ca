"""The post reader against sentence-transformers: the same posts, in one run, tokenizers included.

python benchmarks/reader.py ARCHIVE.jsonl.gz... [--device cuda] [--posts N]
"""

import argparse
import gzip
import json
import platform
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoTokenizer, BertConfig, BertModel

import detectors
from detectors.reader import Reader, choose_device
from detectors.reader.folder import Spec, Weights
from detectors.reader.heads import LOGITS

BUNDLED = Path(detectors.__file__).parent / "bundled" / "reader"
PEER_BATCHES = {"cpu": (16, 32, 64), "cuda": (128, 256, 512, 1024)}
BERT_LARGE = {
    "hidden_size": 1024,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "intermediate_size": 4096,
}


def distinct_posts(archives: list[Path]) -> list[str]:
    texts: dict[str, None] = {}
    for archive in archives:
        with gzip.open(archive, "rt", encoding="utf-8") as lines:
            rows = map(json.loads, lines)
            texts |= {row["text"]: None for row in rows if "text" in row and not row.get("repost")}
    return list(texts)


def compare(
    reader: Reader, base: str, texts: list[str], device: torch.device, repeats: int
) -> None:
    """Time the sides in turn, so that a busy machine slows them alike."""
    peer = SentenceTransformer(base, device=str(device))
    peer.max_seq_length = 256
    if device.type == "cuda":
        peer.half()
    sides: dict[str, Callable[[list[str]], object]] = {"lowtide": reader.read}
    for size in PEER_BATCHES[device.type]:
        sides[f"sentence-transformers, batch {size}"] = partial(peer.encode, batch_size=size)

    rates: dict[str, list[float]] = {name: [] for name in sides}
    for run in sides.values():
        run(texts[: len(texts) // 5])
    for _ in range(repeats):
        for name, run in sides.items():
            started = time.perf_counter()
            run(texts)
            rates[name].append(len(texts) / (time.perf_counter() - started))
    for name, seen in rates.items():
        spread = f"{min(seen):,.0f} to {max(seen):,.0f}"
        print(f"  {name}: {statistics.median(seen):,.0f} posts/s ({spread})")
    ours, *theirs = map(statistics.median, rates.values())
    print(f"  ratio to the best batch size: {ours / max(theirs):.1f}", flush=True)


def large_reader(folder: str, vocabulary_of: Spec, device: torch.device) -> Reader:
    """A reader shaped like BERT-large. Its weights are random, which costs the same to run."""
    model = BertModel(BertConfig.from_dict(BERT_LARGE))  # type: ignore[no-untyped-call]
    model.save_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(vocabulary_of.base, revision=vocabulary_of.revision)
    tokenizer.save_pretrained(folder)
    heads = torch.zeros(LOGITS, 2 * BERT_LARGE["hidden_size"]), torch.zeros(LOGITS)
    return Reader(Weights(Spec(folder), {}, *heads), device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archives", type=Path, nargs="+", help="gzipped JSON Lines of posts")
    parser.add_argument("--device")
    parser.add_argument("--reader", type=Path, default=BUNDLED)
    parser.add_argument("--posts", type=int, help="default: 2,000 on a CPU, all on CUDA")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    device = choose_device(options.device)
    on_gpu = device.type == "cuda"
    texts = distinct_posts(options.archives)
    wanted = options.posts or (len(texts) if on_gpu else 2000)
    texts = texts[:: max(1, len(texts) // wanted)][:wanted]
    hardware = torch.cuda.get_device_name(device) if on_gpu else platform.machine()
    print(f"{len(texts):,} posts on {hardware}, {torch.get_num_threads()} CPU threads")

    reader = Reader.load(options.reader, device)
    print(reader.weights.spec.base)
    compare(reader, reader.weights.spec.base, texts, device, options.repeats)
    if on_gpu:
        print("BERT-large shape")
        with tempfile.TemporaryDirectory() as folder:
            large = large_reader(folder, reader.weights.spec, device)
            compare(large, folder, texts, device, options.repeats)


if __name__ == "__main__":
    main()
