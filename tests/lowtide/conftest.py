from contextlib import closing

import pytest

from tests.support.cases import Staff
from tests.support.platforms.world import Platforms


@pytest.fixture
def staff(lowtide, monkeypatch):
    """Commands that need no model, run in this process by someone called amina."""
    return Staff(lowtide, monkeypatch)


@pytest.fixture
def platforms(tmp_path, monkeypatch):
    """Stand-ins for Bluesky, Mastodon and X, which every command then uses."""
    with closing(Platforms(tmp_path)) as platforms:
        for name, value in platforms.environment.items():
            monkeypatch.setenv(name, value)
        yield platforms
