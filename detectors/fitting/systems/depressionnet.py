"""Fitting DepressionNet, with the paper's ablations."""

from pathlib import Path
from typing import get_args

import numpy as np
import torch
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from torch.nn.functional import binary_cross_entropy_with_logits

from detectors.batch import Batch, chunks
from detectors.fitting.systems.system import MIN_ACCOUNTS_A_WORD, Fitted, Options, Sample, System
from detectors.systems.depressionnet import DepressionNet, DepressionNetSettings, Inputs
from detectors.systems.summaries import EXTRACTED_POSTS, Selection, summariser
from detectors.words.tokens import prose, words_of

TOPICS = WORDS_A_TOPIC = 5
_TOPIC_ACCOUNTS = 2000
_BATCH, _EPOCHS, _LEAST_STEPS = 16, 10, 60


def fit(sample: Sample, options: Options, variant: str | None) -> Fitted:
    name = options.summariser
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    topics = [] if variant == "summary_only" else _topics(sample, options.seed)
    selection: Selection = next((s for s in get_args(Selection) if s == variant), "summary")
    with_summary = variant != "behaviour_only"
    settings = DepressionNetSettings(
        summariser=name,
        width=summariser(name, options.device).vectors.shape[1] if with_summary else 0,
        selection=selection,
        behaviour=variant != "summary_only",
        topic_words=tuple(dict.fromkeys(word for topic in topics for word in topic)),
    )
    with torch.random.fork_rng([options.device] if options.device.type == "cuda" else []):
        torch.manual_seed(options.seed)
        network = DepressionNet(settings).to(options.device)
        steps = _descend(network, sample, options)

    branches = []
    if with_summary:
        source = f"summarised by `{name}`" if selection == "summary" else "read as they are"
        branches.append(
            f"up to {EXTRACTED_POSTS} posts ({selection.replace('summary', 'k-means')}), {source}, "
            "through a CNN and a BiGRU with attention"
        )
    if settings.behaviour:
        branches.append("daily social, emotional, symptom and topic features through two BiGRUs")
    return Fitted(
        detectors={"depressionnet": network.eval()},
        reader=sample.reader,
        about=f"DepressionNet: {'; and '.join(branches)}. Fitted by {steps} steps of Adam.",
        tables={"topics": [{"topic": n, "words": " ".join(t)} for n, t in enumerate(topics, 1)]}
        if topics
        else {},
    )


def _topics(sample: Sample, seed: int) -> list[list[str]]:
    """The top words of each LDA topic in the cases' posts."""
    cases = np.random.default_rng(seed).permutation(np.flatnonzero(sample.labels))

    def content_words(case: int) -> list[str]:
        assert sample.windows.words is not None
        words = words_of(prose(" ".join(sample.windows.words[case]().texts)))
        return [w for w in words if len(w) > 2 and "'" not in w and w not in ENGLISH_STOP_WORDS]

    counter = CountVectorizer(analyzer=content_words, min_df=MIN_ACCOUNTS_A_WORD, max_features=5000)
    try:
        counts = counter.fit_transform(cases[:_TOPIC_ACCOUNTS].tolist())
    except ValueError:  # too few cases have any word in common
        return []
    weights = LatentDirichletAllocation(TOPICS, random_state=seed).fit(counts).components_
    vocabulary = counter.get_feature_names_out()
    return [vocabulary[np.argsort(-topic)[:WORDS_A_TOPIC]].tolist() for topic in weights]


def _descend(network: DepressionNet, sample: Sample, options: Options) -> int:
    parts = [network.gather(Batch(part, options.device)) for part in chunks(sample.windows)]
    days = torch.cat([part.days.cpu() for part in parts])
    inputs = Inputs([tokens for part in parts for tokens in part.tokens], days)
    network.centre.copy_(days.mean((0, 1)))
    network.spread.copy_(days.std((0, 1)).clamp(min=0.05))

    targets = torch.tensor(sample.targets, dtype=torch.float32, device=options.device)
    steps = options.steps or max(_LEAST_STEPS, _EPOCHS * len(sample) // _BATCH)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, eps=1e-7)
    random = np.random.default_rng(options.seed)
    for _ in range(steps):
        which = random.choice(len(sample), min(_BATCH, len(sample)), replace=False).tolist()
        loss = binary_cross_entropy_with_logits(network.logits(inputs.pick(which)), targets[which])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    return steps


SYSTEM = System(
    fit=fit,
    variants=("summary_only", "behaviour_only", "first_posts", "last_posts", "random_posts"),
    costly=lambda _: True,
)
