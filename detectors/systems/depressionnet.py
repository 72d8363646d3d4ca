"""DepressionNet (Zogan et al. 2021): a summary branch, a behaviour branch and late fusion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from detectors.batch import Batch
from detectors.detector import Detector, Settings, Verdict
from detectors.measures import windowed
from detectors.records.baseline import TRACKED
from detectors.records.days import WINDOW_DAYS, Words
from detectors.records.readings import SYMPTOMS
from detectors.records.tallies import COLUMN, HOUR_BINS, UNIT
from detectors.systems.summaries import Selection, select, summariser
from detectors.words.tokens import prose, words_of

# The paper's social, emotional and domain features, for each day.
_COUNTS = [COLUMN[name] for name in (*HOUR_BINS, "posts", "reposts", "words", "antidepressants")]
_SUMS = [COLUMN[name] for name in ("negative", "positive", *SYMPTOMS)]
_RATIOS = [
    TRACKED.index(name)
    for name in ("followers", "following", "activation", "dominance", "first_person")
]
_POOL = 4
_AT_ONCE = 32


class DepressionNetSettings(Settings, frozen=True):
    summariser: str
    """A Hugging Face name, or a folder."""
    width: Annotated[int, Meta(ge=0, le=16_384)]
    """Of the summariser's word vectors; 0 leaves the summary branch out."""
    selection: Selection = "summary"
    behaviour: bool = True
    topic_words: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inputs:
    """What the network sees of some windows."""

    tokens: Sequence[list[int]]
    days: Tensor
    """[b, 28, features]"""

    def pick(self, which: Sequence[int]) -> "Inputs":
        return Inputs([self.tokens[n] for n in which], self.days[list(which)])


class DepressionNet(Detector[DepressionNetSettings]):
    """Layer sizes are the paper's."""

    settings_type = DepressionNetSettings
    reads_words = True
    centre: Tensor
    spread: Tensor

    def __init__(self, settings: DepressionNetSettings) -> None:
        super().__init__(settings)
        features = len(_COUNTS) + len(_SUMS) + len(_RATIOS) + len(settings.topic_words)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.dropout = nn.Dropout(0.3)
        if settings.width:
            self.convolution = nn.Conv1d(settings.width, 64, 3, padding=1)
            self.consolidate = nn.Linear(64, 64)
            self.summary_gru = nn.GRU(64, 32, batch_first=True, bidirectional=True)
            self.attention = nn.Linear(64, 1, bias=False)
        if settings.behaviour:
            self.behaviour_gru = nn.GRU(features, 64, 2, batch_first=True, bidirectional=True)
            self.behaviour_out = nn.Linear(128, 64)
        fused = 64 * (bool(settings.width) + settings.behaviour)
        self.fusion = nn.Sequential(nn.Linear(fused, 32), nn.ReLU(), nn.Linear(32, 1))

    def gather(self, batch: Batch) -> Inputs:
        """The slow part, which fitting does once. A day that was emptied loses its posts."""
        settings, fetchers = self.settings, batch.windows.words
        if fetchers is None:
            raise ValueError("DepressionNet was given windows without their words")
        present = batch.windows.rows != 0
        topics = np.zeros((len(batch), WINDOW_DAYS, len(settings.topic_words)), np.float32)
        chosen = []
        for n, fetch in enumerate(fetchers):
            words = fetch()
            self._count_topic_words(words, topics[n])
            picked = select(words, settings.selection) if settings.width else ()
            chosen.append([prose(words.texts[i]) for i in picked if present[n, words.places[i]]])
        tokens: list[list[int]] = [[] for _ in chosen]
        if settings.width:
            writer = summariser(settings.summariser, batch.device)
            tokens = writer.tokens(chosen, summarise=settings.selection == "summary")
        parts = [
            batch.tallies[:, _COUNTS][batch.rows],
            batch.tallies[:, _SUMS][batch.rows] / UNIT,
            windowed(batch, _RATIOS).nan_to_num(),
            torch.from_numpy(topics * present[..., None]).to(batch.tallies),
        ]
        return Inputs(tokens, torch.cat(parts, dim=2).log1p().float())

    def logits(self, inputs: Inputs) -> Tensor:
        branches = []
        if self.settings.width:
            branches.append(self._summary_branch(inputs.tokens))
        if self.settings.behaviour:
            days = (inputs.days.to(self.centre) - self.centre) / self.spread
            _, last = self.behaviour_gru(self.dropout(days))
            branches.append(self.behaviour_out(torch.cat([last[-2], last[-1]], dim=1)).relu())
        logits: Tensor = self.fusion(self.dropout(torch.cat(branches, dim=1)))[:, 0]
        return logits

    def forward(self, batch: Batch, earlier: Mapping[str, Verdict]) -> Verdict:
        inputs = self.gather(batch)
        parts = (range(len(batch))[at : at + _AT_ONCE] for at in range(0, len(batch), _AT_ONCE))
        logits = torch.cat([self.logits(inputs.pick(part)) for part in parts])
        return Verdict(logits.double().sigmoid())

    def _summary_branch(self, tokens: Sequence[list[int]]) -> Tensor:
        table = summariser(self.settings.summariser, self.centre.device).vectors
        # Each summary is padded with zeros to whole pools by itself, so its batch mates never show.
        pools = torch.tensor([max(1, -(-len(ids) // _POOL)) for ids in tokens])
        vectors = [nn.functional.layer_norm(table[ids], table.shape[1:]) for ids in tokens]
        full = table.new_zeros(int(pools.max()) * _POOL, table.shape[1])
        words = pad_sequence([*vectors, full], batch_first=True)[:-1]
        found = self.convolution(self.dropout(words).transpose(1, 2))
        pooled = self.consolidate(nn.functional.max_pool1d(found, _POOL).relu().transpose(1, 2))
        packed = pack_padded_sequence(pooled, pools, batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.summary_gru(packed)[0], batch_first=True)
        padding = (torch.arange(states.shape[1]) >= pools[:, None]).to(states.device)
        weights = self.attention(states.tanh())[..., 0].masked_fill(padding, -torch.inf).softmax(1)
        summary: Tensor = (weights[..., None] * states).sum(1)
        return summary

    def _count_topic_words(self, words: Words, counts: np.ndarray) -> None:
        if columns := {word: n for n, word in enumerate(self.settings.topic_words)}:
            for text, place in zip(words.texts, words.places, strict=True):
                for word in filter(columns.__contains__, words_of(prose(text))):
                    counts[place, columns[word]] += 1
