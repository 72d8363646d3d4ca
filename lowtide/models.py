"""Which models the live monitor runs."""

from pathlib import Path
from typing import TYPE_CHECKING

from lowtide.settings import Settings
from store.database import Database

if TYPE_CHECKING:
    from detectors.model import Model
    from stream.pipeline import Pipeline


def load_model(settings: Settings, folder: Path | None = None) -> "Model":
    """The model in `folder`, or else the bundled one, on the device that the settings name."""
    from detectors.model import Model

    return Model.load(folder, settings.device, lexicons=settings.lexicons)


def live_pipeline(
    settings: Settings, database: Database, current: "Pipeline | None" = None
) -> "Pipeline":
    """A pipeline with the models now in service: `current` itself if it already has them."""
    from stream.pipeline import Pipeline

    return current or Pipeline(database, load_model(settings))
