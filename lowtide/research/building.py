"""From a user's labelled texts to a folder: a mood teacher, or a reader with refitted heads."""

from dataclasses import replace
from pathlib import Path

from detectors.fitting.systems.system import Options
from detectors.fitting.tuning import checks, heads
from detectors.fitting.tuning.checks import Comparison
from detectors.fitting.tuning.teacher import Manifest, fit_teacher
from detectors.model import Model
from detectors.records.errors import LowtideError
from lowtide.models.loading import load_model
from lowtide.research.labelled import read_moods, read_sentences
from lowtide.research.splits import TrainingAccounts
from lowtide.settings import Settings


def build_teacher(task: str, file: Path, out: Path, base: str, options: Options) -> Manifest:
    lessons = read_moods(file, task)
    _claim(out)
    teacher = fit_teacher(lessons, base, options)
    teacher.save(out)
    return teacher.manifest


def build_heads(
    file: Path, out: Path, start: Path | None, settings: Settings, seed: int
) -> list[Comparison]:
    """The folder is the model in `start`, with only its reader's heads changed."""
    sentences = read_sentences(file)
    _claim(out)
    model = load_model(settings, start)
    reader, measured = heads.refit(model.reader, sentences, model.device, seed)
    card = (
        f"# {model.name}, with refitted heads\n\n"
        f"`lowtide build heads` refitted reader `{model.reader.id}` on {len(sentences.texts):,} "
        "labelled sentences. The detectors and thresholds were fitted on the earlier heads, so "
        "give this folder to `lowtide train` as `--reader`, and put that model into service.\n\n"
        "Figures that are not of your sentences are of model-written test sentences.\n\n"
        f"{checks.as_markdown(measured)}\n"
    )
    TrainingAccounts.load(start).save(out)  # a tuned encoder has still seen them
    # The encoder is the same and the heads stay near their old answers, so the detectors still fit.
    design = replace(model.design, card=card, fitted_on=reader.id)
    Model(design, reader, model.device).save(out)
    return measured


def _claim(out: Path) -> None:
    """Made before the work, so that a folder that cannot be written costs no hours."""
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()):
        raise LowtideError(f"{out} is not empty. Give a new folder.")
