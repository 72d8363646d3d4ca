"""Which models the live monitor runs."""

import logging
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import msgspec

from alerts import policy
from detectors.records.days import WINDOW_DAYS
from lowtide.settings import Settings
from store import accounts, models, timelines
from store.database import Connection, Database

if TYPE_CHECKING:
    from detectors.model import Model
    from stream.pipeline import Pipeline

BUNDLED = "bundled"
"""What users call the model that comes with lowtide."""

_log = logging.getLogger(__name__)
_BUILT_FOR: "WeakKeyDictionary[Pipeline, models.Service]" = WeakKeyDictionary()


def load_model(settings: Settings, folder: Path | None = None) -> "Model":
    """The model in `folder`, or else the bundled one, on the device that the settings name."""
    from detectors.model import Model

    return Model.load(folder, settings.device, lexicons=settings.lexicons)


def load_copy(settings: Settings, database: Database, model_id: str | None) -> "Model":
    """A model that the database holds, or for None the bundled one."""
    if model_id is None:
        return load_model(settings)
    with tempfile.TemporaryDirectory(dir=settings.scratch) as name:
        with database.transaction() as connection:
            for path, content in models.read_copy(connection, model_id):
                file = Path(name, path).resolve()
                file.relative_to(Path(name).resolve())  # a path that leads outside raises
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("ab") as growing:
                    growing.write(content)
        return load_model(settings, Path(name))


def live_pipeline(
    settings: Settings, database: Database, current: "Pipeline | None" = None
) -> "Pipeline":
    """A pipeline with the models now in service: `current` itself if it already has them."""
    from stream.pipeline import Pipeline

    with database.transaction() as connection:
        service = models.in_service(connection)
    before = _BUILT_FOR.get(current) if current else None
    if current and before == service:
        return current
    same_model = current and before and before.active == service.active
    model = (
        current.model if current and same_model else load_copy(settings, database, service.active)
    )
    shadow = load_copy(settings, database, service.shadow) if service.shadow else None
    if shadow and shadow.reading_id != model.reading_id:
        _log.warning("shadow_reader_differs")  # an upgrade has changed the bundled reader
        shadow = None
    pipeline = Pipeline(database, model, shadow=shadow)
    with database.transaction() as connection:
        if models.start_scoring(connection, model.id):
            _hold_episodes(connection)
    _BUILT_FOR[pipeline] = service
    return pipeline


def _hold_episodes(connection: Connection) -> None:
    """No open episode may resolve until its window holds only posts from after the change.

    It is done here and not on activation, since an upgrade or other word lists change a model too.
    """
    locked = accounts.lock(connection, models.with_open_episodes(connection))
    held = timelines.load(connection, locked).values()
    for timeline in held:
        episode = msgspec.json.decode(timeline.episode, type=policy.Episode)
        through = (timeline.closed_through or 0) + WINDOW_DAYS
        timeline.episode = msgspec.json.encode(policy.hold(episode, through))
    timelines.save(connection, held)
