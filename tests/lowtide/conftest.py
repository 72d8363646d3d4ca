import pytest

from tests.support.cases import Staff


@pytest.fixture
def staff(lowtide, monkeypatch):
    """Commands that need no model, run in this process by someone called amina."""
    return Staff(lowtide, monkeypatch)
