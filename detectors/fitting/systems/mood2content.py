"""Fitting Mood2Content: its light form on the reader's frozen embeddings, or else in full."""

from detectors.fitting.mood2content import fit_mood2content
from detectors.fitting.systems.system import Fitted, Options, Sample, System
from detectors.mood2content import Mood2Content, Mood2ContentSettings
from detectors.systems.mood_and_content import MoodAndContent

_BATCH_SIZE = 32
_EPOCHS = 14
_LEAST_STEPS, _MOST_STEPS = 40, 5000
_ALPHA = 0.5
_SYMPTOM_GAIN = 3

_ABOUT = {
    None: "distilled toward the reader's mood features, under a Transformer over the days",
    "no_user_encoder": "distilled toward the reader's mood features, with no Transformer",
    "no_distillation": "with no mood features, under a Transformer over the days",
    "concatenated": "beside the reader's mood features, under a Transformer over the days",
}


def fit(sample: Sample, options: Options, variant: str | None) -> Fitted:
    encoded = variant != "no_user_encoder"
    kind = MoodAndContent if variant == "concatenated" else Mood2Content
    alpha = 1 if variant in ("no_distillation", "concatenated") else _ALPHA
    if options.tunes:
        from detectors.fitting.tuning.mood2content import fit_in_full  # transformers is slow

        return fit_in_full(sample, options, kind=kind, alpha=alpha, encoded=encoded)
    steps = options.steps or min(
        max(_EPOCHS * len(sample) // _BATCH_SIZE, _LEAST_STEPS), _MOST_STEPS
    )
    detector = fit_mood2content(
        sample.windows,
        sample.targets,
        Mood2ContentSettings(
            sample.reader.width, layers=int(encoded), positions=encoded, symptoms=True
        ),
        kind=lambda settings: _symptoms_first(kind(settings)),
        alpha=alpha,
        steps=steps,
        batch_size=_BATCH_SIZE,
        seed=options.seed,
        device=options.device,
    )
    about = (
        "Mood2Content (Wu et al. 2023) in its light form: a projection of each day's embedding and "
        f"symptom readings, {_ABOUT[variant]}, and attention pooling. Fitted in {steps:,} steps."
    )
    return Fitted(detectors={"mood2content": detector}, reader=sample.reader, about=about)


def _symptoms_first(model: Mood2Content) -> Mood2Content:
    """Start blind to the embedding: a small cohort cannot unlearn a random projection of it."""
    assert model.symptoms is not None
    model.embedding.weight.data.zero_()
    model.symptoms.weight.data *= _SYMPTOM_GAIN
    return model


SYSTEM = System(fit=fit, variants=tuple(filter(None, _ABOUT)), costly=lambda options: options.tunes)
