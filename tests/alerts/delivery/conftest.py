from functools import cache

import httpx
import pytest

from tests.support.outbox import Service

_authorities = cache(httpx.create_ssl_context)


@pytest.fixture
def service(database, monkeypatch):
    monkeypatch.setattr(httpx, "create_ssl_context", _authorities)  # slow to load for each drain
    with Service(database) as service:
        yield service
