from contextlib import closing

import pytest

from tests.support.platforms.world import World


@pytest.fixture
def bare_world(tmp_path, database, model):
    """With no route for alerts, and no approval from X."""
    with closing(World(tmp_path, database, model)) as world:
        yield world


@pytest.fixture
def world(bare_world):
    bare_world.allow()
    return bare_world
