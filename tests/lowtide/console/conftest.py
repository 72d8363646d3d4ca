import pytest

from tests.support.console import Console


@pytest.fixture
def unstarted(database):
    with Console(database) as console:
        yield console


@pytest.fixture
def console(unstarted):
    return unstarted.start()
