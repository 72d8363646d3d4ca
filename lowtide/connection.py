"""Opens the monitor's database as the settings say."""

from collections.abc import Iterator
from contextlib import contextmanager

from lowtide.settings import Settings
from store.database import Database, open_embedded, open_url


@contextmanager
def connect(settings: Settings) -> Iterator[Database]:
    url = settings.database_url
    with (
        open_url(url.get_secret_value())
        if url
        else open_embedded(settings.folder("database")) as database
    ):
        yield database
