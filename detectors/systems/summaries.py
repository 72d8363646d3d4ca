"""DepressionNet's summary of a window: k-means picks posts, and a summariser condenses them.

A generated summary can invent things. It stays in this process's memory, as token ids, and is never
stored or shown.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from detectors.records.days import Words
from detectors.records.errors import LowtideError

Selection = Literal["summary", "first_posts", "last_posts", "random_posts"]

EXTRACTED_POSTS = 12
_ROUNDS = 25
_POST_CHARACTERS = 600
_INPUT_TOKENS = 512
_SUMMARY_TOKENS = (32, 64)
_BATCH = 16
_REMEMBERED = 200_000


def select(words: Words, how: Selection) -> NDArray[np.intp]:
    """Which posts stand for the window, oldest first. The same posts always give the same."""
    everything = np.arange(len(words.texts))
    if len(everything) <= EXTRACTED_POSTS or how == "first_posts":
        return everything[:EXTRACTED_POSTS]
    if how == "last_posts":
        return everything[-EXTRACTED_POSTS:]
    if how == "random_posts":
        return np.sort(np.random.default_rng(0).permutation(everything)[:EXTRACTED_POSTS])
    return nearest_to_centres(words.embedding.astype(np.float64), EXTRACTED_POSTS)


def nearest_to_centres(points: NDArray[np.float64], clusters: int) -> NDArray[np.intp]:
    """The point nearest to each k-means centre, from a seeded k-means++ start."""

    def distances(centres: NDArray[np.float64]) -> NDArray[np.float64]:
        products = points @ centres.T
        return np.asarray((squares + np.square(centres).sum(1) - 2 * products).clip(min=0))

    squares = np.square(points).sum(1, keepdims=True)
    random = np.random.default_rng(0)
    centres = points[distances(points.mean(0, keepdims=True)).argmin()][None]
    while len(centres) < clusters and (far := distances(centres).min(1)).any():
        centres = np.vstack([centres, points[random.choice(len(points), p=far / far.sum())]])
    for _ in range(_ROUNDS):
        members = distances(centres).argmin(1) == np.arange(len(centres))[:, None]
        members = members[members.any(1)]
        before, centres = centres, members @ points / members.sum(1, keepdims=True)
        if np.array_equal(before, centres):
            break
    # Both points of a pair are equally near its centre, so rounding must not choose between them.
    return np.unique(distances(centres).round(3).argmin(0))


class Summariser:
    """A Hugging Face sequence-to-sequence model. Its own word vectors embed what it writes."""

    def __init__(self, name: str, device: torch.device) -> None:
        import transformers

        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            model: Any = transformers.AutoModelForSeq2SeqLM.from_pretrained(
                name, use_safetensors=True, dtype=torch.float32
            )
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise LowtideError(f"Cannot load the summariser {name}: {cause}") from None
        self._model = model.to(device).eval().requires_grad_(False)
        self._device = device
        tasks = getattr(model.config, "task_specific_params", None) or {}
        self._prefix: str = tasks.get("summarization", {}).get("prefix") or ""
        self._remembered: OrderedDict[bytes, list[int]] = OrderedDict()
        self.vectors: Tensor = model.get_input_embeddings().weight
        """[vocabulary, width]"""

    def tokens(self, posts: Sequence[Sequence[str]], *, summarise: bool) -> list[list[int]]:
        """For each run of posts, the tokens of their summary or else of the posts themselves."""
        texts = ["\n".join(post[:_POST_CHARACTERS] for post in run) for run in posts]
        if not summarise:
            ids = self._tokenizer(texts, truncation=True, max_length=_INPUT_TOKENS)["input_ids"]
            return [tokens if text else [] for text, tokens in zip(texts, ids, strict=True)]
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        new = {k: t for k, t in zip(keys, texts, strict=True) if t and k not in self._remembered}
        order = sorted(new, key=lambda key: len(new[key]))
        for start in range(0, len(order), _BATCH):
            part = order[start : start + _BATCH]
            self._remembered.update(zip(part, self._generate([new[k] for k in part]), strict=True))
        found = [self._remembered.get(key, []) for key in keys]
        while len(self._remembered) > _REMEMBERED:
            self._remembered.popitem(last=False)
        return found

    def _generate(self, texts: list[str]) -> list[list[int]]:
        inputs = self._tokenizer(
            [self._prefix + text for text in texts],
            truncation=True,
            max_length=_INPUT_TOKENS,
            padding=True,
            return_tensors="pt",
        )
        written = self._model.generate(
            **inputs.to(self._device),
            do_sample=False,
            num_beams=1,
            min_length=_SUMMARY_TOKENS[0],
            max_length=_SUMMARY_TOKENS[1],
            no_repeat_ngram_size=3,
        )
        special = set(self._tokenizer.all_special_ids)
        return [[token for token in row if token not in special] for row in written.tolist()]


@cache
def summariser(name: str, device: torch.device) -> Summariser:
    """One for the process, so that every fold and every day shares what it has summarised."""
    return Summariser(name, device)
