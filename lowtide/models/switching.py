"""Changing the models in service. Running workers follow within seconds."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from detectors.records.errors import LowtideError
from lowtide.models.loading import BUNDLED, load_copy, load_model
from lowtide.settings import Settings
from store import audit, models
from store.database import Connection, Database

if TYPE_CHECKING:
    from detectors.model import Model

_PART_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Listed:
    id: str
    name: str
    role: str | None
    """`active` or `shadow`."""
    bytes: int | None


def listing(connection: Connection) -> list[Listed]:
    service = models.in_service(connection)
    roles = {service.shadow: "shadow", service.active: "active"}
    bundled = Listed(BUNDLED, "comes with lowtide", None if service.active else "active", None)
    return [
        bundled,
        *(Listed(c.id, c.name, roles.get(c.id), c.bytes) for c in models.copies(connection)),
    ]


@dataclass(frozen=True)
class Switch:
    """One person's changes. Each is audited, and a change of active model ends a shadow run."""

    settings: Settings
    database: Database
    actor: str
    now: datetime

    def activate(self, which: str) -> str:
        """`which` is a model folder, an id from the list, or `bundled`. Returns the id."""
        model = self._load(which)
        with self.database.transaction() as connection:
            before = models.take_turn(connection)
            model_id = None if which == BUNDLED else self._keep(connection, model)
            if model_id != before.active:
                models.push(connection, model_id)
                self._changed(connection, "model.activated", before)
        return model_id or BUNDLED

    def roll_back(self) -> str:
        """Return to the model that was active before this one, and return its id."""
        with self.database.transaction() as connection:
            before = models.take_turn(connection)
            if not models.pop(connection):
                raise LowtideError("There is nothing to roll back: the bundled model came first.")
            return self._changed(connection, "model.rolled_back", before)

    def shadow(self, which: str) -> str:
        model = self._load(which)
        with self.database.transaction() as connection:
            active = load_copy(self.settings, self.database, models.take_turn(connection).active)
            if model.id == active.id:
                raise LowtideError("That is the active model. Give another to run in shadow.")
            if model.reading_id != active.reading_id:
                raise LowtideError(
                    "A shadow model scores the active model's readings, and this one has another "
                    "reader. Train it with --reader and the active model's folder, or compare the "
                    "two with `lowtide evaluate`."
                )
            models.set_shadow(connection, self._keep(connection, model))
            self._record(connection, "model.shadow_started", model=model.id, name=model.name)
        return model.id

    def stop_shadow(self) -> None:
        with self.database.transaction() as connection:
            if (shadow := models.take_turn(connection).shadow) is None:
                raise LowtideError("No model is running in shadow.")
            self._end_shadow(connection, shadow)

    def remove(self, model_id: str) -> None:
        with self.database.transaction() as connection:
            if model_id in models.take_turn(connection):
                raise LowtideError(f"{model_id} is in service. Roll back, or stop its shadow run.")
            if not _is_kept(connection, model_id):
                raise LowtideError(f"There is no copy of {model_id}. See `lowtide models list`.")
            models.remove_copy(connection, model_id)
            self._record(connection, "model.removed", model=model_id)

    def _load(self, which: str) -> "Model":
        """A model that does not load never gets into service."""
        with self.database.transaction() as connection:
            kept = _is_kept(connection, which)
        if kept or which == BUNDLED:
            return load_copy(self.settings, self.database, which if kept else None)
        if not Path(which).is_dir():
            raise LowtideError(f"{which} is neither a folder nor an id in `lowtide models list`.")
        return load_model(self.settings, Path(which))

    def _keep(self, connection: Connection, model: "Model") -> str:
        """The copy is of what was loaded, so nothing else in the user's folder is taken."""
        models.register(connection, model.id, model.name, model.columns, model.thresholds)
        if not _is_kept(connection, model.id):
            with tempfile.TemporaryDirectory(dir=self.settings.scratch) as name:
                model.save(Path(name))
                models.add_copy(connection, model.id, _parts(Path(name)))
        return model.id

    def _changed(self, connection: Connection, action: str, before: models.Service) -> str:
        active = models.in_service(connection).active or BUNDLED
        if before.shadow:
            self._end_shadow(connection, before.shadow)
        self._record(connection, action, model=active, before=before.active or BUNDLED)
        return active

    def _end_shadow(self, connection: Connection, shadow: str) -> None:
        models.set_shadow(connection, None)
        self._record(connection, "model.shadow_stopped", model=shadow)

    def _record(self, connection: Connection, action: str, **detail: str) -> None:
        audit.record(connection, actor=self.actor, action=action, now=self.now, detail=detail)


def _is_kept(connection: Connection, model_id: str) -> bool:
    return any(copy.id == model_id for copy in models.copies(connection))


def _parts(folder: Path) -> Iterator[tuple[str, int, bytes]]:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            for number, content in enumerate(iter(partial(file.read, _PART_BYTES), b"")):
                yield path.relative_to(folder).as_posix(), number, content
