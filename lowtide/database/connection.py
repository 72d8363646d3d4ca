"""Opens the monitor's database as the settings say."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from lowtide.people import withdrawal
from lowtide.settings import Settings
from store.database import Database, open_embedded, open_url


@contextmanager
def connect(settings: Settings) -> Iterator[Database]:
    """However the database was restored, no one who has withdrawn is in it when this yields."""
    url = settings.database_url
    with (
        open_url(url.get_secret_value())
        if url
        else open_embedded(settings.folder("database")) as database
    ):
        withdrawal.enforce(settings, database, datetime.now(UTC))
        yield database
