"""A logistic regression on the TF-IDF of a person's own English words."""

from collections.abc import Mapping
from functools import cache
from itertools import chain, compress

import numpy as np
import torch
from torch import Tensor

from detectors.batch import Batch
from detectors.detector import Detector, Settings, Verdict
from detectors.words.tokens import prose, words_of


class WordSettings(Settings, frozen=True):
    vocabulary: tuple[str, ...]


class WordRegression(Detector[WordSettings]):
    """Term frequency is 1 + ln(count), and each window's vector has unit length."""

    settings_type = WordSettings
    reads_words = True
    idf: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, settings: WordSettings) -> None:
        super().__init__(settings)
        self._columns = {word: n for n, word in enumerate(settings.vocabulary)}
        size = len(settings.vocabulary)
        for name, shape in {"idf": (size,), "weight": (size,), "bias": ()}.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    def forward(self, batch: Batch, earlier: Mapping[str, Verdict]) -> Verdict:
        if batch.windows.words is None:
            raise ValueError("a word regression was given windows without their words")

        @cache  # overlapping windows share most of their posts
        def columns(text: str) -> list[int]:
            return [self._columns[word] for word in words_of(prose(text)) if word in self._columns]

        idf, weight = self.idf.cpu().numpy(), self.weight.cpu().numpy()
        odds = np.zeros(len(batch))
        for n, (fetch, rows) in enumerate(
            zip(batch.windows.words, batch.windows.rows, strict=True)
        ):
            words = fetch()
            texts = compress(words.texts, rows[words.places])  # an emptied day loses its posts
            found = np.fromiter(chain.from_iterable(map(columns, texts)), np.intp)
            used, counts = np.unique(found, return_counts=True)
            vector = (1 + np.log(counts)) * idf[used]
            odds[n] = vector @ weight[used] / (np.linalg.norm(vector) or 1)
        return Verdict((torch.tensor(odds, device=batch.device) + self.bias).sigmoid())
