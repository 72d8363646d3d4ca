"""Mood2Content in full (Wu et al. 2023): the content encoder learns, against a frozen teacher.

That encoder is also the reader, whose heads raise urgent alerts. It therefore first learns to
answer as the sample's reader does, and rehearses that at every step.
"""

import logging
import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize, one_hot

from detectors.batch import Batch
from detectors.fitting.mood2content import joint_loss
from detectors.fitting.optimising import Optimiser
from detectors.fitting.reader.examples import Examples
from detectors.fitting.systems.system import Fitted, Options, Sample
from detectors.fitting.tuning import checks, posts
from detectors.fitting.tuning.encoder import Tunable, spec_of, tuning_on
from detectors.fitting.tuning.heads import loss_of, taught_by, with_new_heads
from detectors.fitting.tuning.stopping import Descent, batches, descend, set_aside
from detectors.fitting.tuning.teacher import MoodTeacher
from detectors.mood2content import Mood2Content, Mood2ContentSettings
from detectors.reader.folder import Weights
from detectors.reader.heads import LOGITS
from detectors.records.days import WINDOW_DAYS
from detectors.records.errors import LowtideError
from detectors.records.tallies import COLUMN
from detectors.tallying import EMBEDDING_STEPS

LEAST_ACCOUNTS_A_CLASS = 2
_EPOCHS = 10
_STEPS_AN_EPOCH = 24
_FEWEST_ACCOUNTS_A_STEP, _MOST_ACCOUNTS_A_STEP = 4, 32
_HELD_OUT_ONE_IN = 8
_MOST_HELD_OUT = 1000
_LESSON_POSTS, _CHECK_POSTS = 4000, 2000
_LESSON_BATCH = 32
_LESSON_PASSES = 3

log = logging.getLogger(__name__)


class Student(nn.Module):
    """All that learns beside the encoder, and the losses."""

    def __init__(self, detector: Mood2Content, encoder: Tunable, teacher: Tunable | None) -> None:
        super().__init__()
        self.detector = detector
        self.heads = nn.Linear(2 * encoder.width, LOGITS)
        # Two tunings of one base share a space, as in the paper. Any other pair needs a map.
        shared = teacher is None or teacher.spec == encoder.spec
        self.to_mood = (
            nn.Linear(encoder.width, teacher.width) if teacher and not shared else nn.Identity()
        )
        self._encoders = encoder, teacher  # in a tuple, their parameters are not this module's

    @property
    def encoder(self) -> Tunable:
        return self._encoders[0]

    def rehearsal(self, lessons: Examples) -> Tensor:
        return loss_of(self.heads(self.encoder(lessons.texts)), lessons)

    def loss(self, sample: Sample, index: int, alpha: float, chance: np.random.Generator) -> Tensor:
        """The joint loss of one account. With no teacher, the mood is the reader's."""
        encoder, teacher = self._encoders
        batch = Batch(sample.windows.take(slice(index, index + 1)), encoder.device)
        target = torch.tensor(sample.targets[[index]], dtype=torch.float32, device=encoder.device)
        texts, places = posts.days_of(sample, index, chance)
        if not texts:
            return joint_loss(self.detector, batch, target, alpha)
        days = one_hot(torch.from_numpy(places), WINDOW_DAYS).T.float().to(encoder.device)
        present = days.any(1)
        means = normalize(days[present], p=1)
        content, rows = means @ _embedded(encoder, texts), batch.rows[0, present]
        # The draw stands in for the day's sum of int8 embeddings, which the detector is served.
        sums = content * EMBEDDING_STEPS * batch.tallies[rows, COLUMN["read"], None].float()
        batch.embedding = sums.new_zeros(len(batch.tallies), encoder.width).index_put((rows,), sums)
        if teacher is None or alpha == 1:
            return joint_loss(self.detector, batch, target, alpha)
        with torch.no_grad():
            mood = means @ _embedded(teacher, texts)
        distance = mse_loss(self.to_mood(content), mood)
        return alpha * joint_loss(self.detector, batch, target, 1) + (1 - alpha) * distance


def _embedded(encoder: Tunable, texts: list[str]) -> Tensor:
    """Scaled, as in service, so that a typical component is 1."""
    return normalize(encoder(texts)[:, : encoder.width]) * math.sqrt(encoder.width)


def fit_in_full(
    sample: Sample, options: Options, *, kind: type[Mood2Content], alpha: float, encoded: bool
) -> Fitted:
    """`encoded` is whether a Transformer reads the days."""
    device = options.device
    if np.bincount(sample.labels, minlength=2).min() < LEAST_ACCOUNTS_A_CLASS:
        raise LowtideError("Tuning an encoder needs two cases and two controls in every fold.")
    one_in = max(_HELD_OUT_ONE_IN, len(sample) // _MOST_HELD_OUT)
    train, held_out = map(sample.take, set_aside(sample.labels, one_in, options.seed))

    with tuning_on(device, options.seed) as chance:
        teacher = MoodTeacher.load(options.teacher, device) if options.teacher else None
        base = teacher.encoder.spec if teacher and not options.encoder else None
        encoder = Tunable(base or spec_of(options.encoder or ""), device)
        settings = Mood2ContentSettings(
            encoder.width, size=128, heads=4, layers=int(encoded), positions=encoded
        )
        student = Student(kind(settings), encoder, teacher.encoder if teacher else None).to(device)
        own = Examples.of(posts.some_of(train, _LESSON_POSTS, chance))
        lessons = taught_by(sample.reader, Examples.join(checks.sentences("train"), own))
        rehearsals = _prime(student, lessons, options, chance)
        descent = _tune(student, train, held_out, rehearsals, alpha, options, chance)

        log.info("Fitting the heads again, and checking them")
        heads = (part.detach().cpu() for part in (student.heads.weight, student.heads.bias))
        weights = Weights(encoder.spec, encoder.tensors(), *heads)
        unseen = posts.some_of(held_out, 2 * _CHECK_POSTS, chance)
        for_threshold = Examples.join(checks.sentences("val"), Examples.of(unseen[::2]))
        reader = with_new_heads(weights, lessons, taught_by(sample.reader, for_threshold), device)

    fix = "Give more --steps, or another --rate or --encoder."
    measured = checks.compare(sample.reader, reader, unseen[1::2], fix)
    mood = f"a frozen {teacher.manifest.task} teacher" if teacher else "the reader's mood features"
    about = (
        f"Mood2Content (Wu et al. 2023) in its full form: `{encoder.spec.base}` is tuned "
        + (f"against {mood}" if alpha < 1 else "with no distillation")
        + f", on {len(train):,} accounts. Another {len(held_out):,} chose when to stop. {descent}"
        f"\n\nThe heads were fitted again, after those of reader `{sample.reader.id}`. These "
        "figures are of model-written test sentences, and of posts that were not fitted on.\n\n"
        + checks.as_markdown(measured)
    )
    return Fitted(
        detectors={"mood2content": student.detector},
        reader=reader,
        about=about,
        tables={
            "reader": checks.as_table(measured),
            "tuning": [{"step": n, "held_out_loss": loss} for n, loss in descent.losses.items()],
        },
    )


def _prime(
    student: Student, lessons: Examples, options: Options, chance: np.random.Generator
) -> Iterator[Tensor]:
    """Teach the encoder the reader's tasks. Returns the losses of further batches, without end."""
    rows = np.arange(len(lessons.texts))
    losses = (
        student.rehearsal(lessons.take(some)) for some in batches(rows, _LESSON_BATCH, chance)
    )
    steps = options.steps or -(-_LESSON_PASSES * len(rows) // _LESSON_BATCH)
    log.info("Teaching the encoder the reader's tasks, in %d steps", steps)
    optimiser = Optimiser(student.encoder, student.heads, steps=steps, rate=options.rate)
    student.encoder.train()
    for loss in islice(losses, steps):
        torch.autograd.backward(loss)
        optimiser.step()
    return losses


def _tune(
    student: Student,
    train: Sample,
    held_out: Sample,
    rehearsals: Iterator[Tensor],
    alpha: float,
    options: Options,
    chance: np.random.Generator,
) -> Descent:
    size = min(max(len(train) // _STEPS_AN_EPOCH, _FEWEST_ACCOUNTS_A_STEP), _MOST_ACCOUNTS_A_STEP)

    def step(accounts: list[int]) -> Iterator[Tensor]:
        for index in accounts:
            yield student.loss(train, index, alpha, chance) / len(accounts)
        yield next(rehearsals)

    def held_out_loss() -> float:
        same = np.random.default_rng(options.seed)
        losses = [student.loss(held_out, n, 1, same).item() for n in range(len(held_out))]
        return float(np.mean(losses))

    return descend(
        student.encoder,
        student,
        (step(some.tolist()) for some in batches(np.arange(len(train)), size, chance)),
        held_out_loss,
        steps=options.steps or _EPOCHS * -(-len(train) // size),
        rate=options.rate,
    )
