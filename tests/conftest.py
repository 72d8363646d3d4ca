"""Fixtures that every test may use: real Postgres, the real model and the real command."""

import os
import uuid

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from store import embedded
from store.database import Database
from tests.support.command import Command
from tests.support.kafka import broker as broker

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True, scope="session")
def _private_settings(tmp_path_factory):
    """No test reads or writes the settings and state of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("LOWTIDE_") and not name.startswith("LOWTIDE_TEST_"):
                patch.delenv(name)
        patch.setenv("LOWTIDE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("LOWTIDE_CONSOLE_PORT", "0")
        yield


@pytest.fixture(scope="session")
def new_database(tmp_path_factory):
    """Makes an empty, migrated database on a server that all tests share."""
    with embedded.scratch_server(tmp_path_factory.mktemp("postgres")) as server:

        def create(name, template):
            with psycopg.connect(server.conninfo, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            return Database(make_conninfo(server.conninfo, dbname=name))

        migrated = create("migrated", "template0")
        migrated.migrate()
        migrated.engine.dispose()
        yield lambda: create(f"test_{uuid.uuid4().hex}", "migrated")


@pytest.fixture
def database(new_database):
    database = new_database()
    yield database
    database.engine.dispose()
    # Files are much quicker to remove now than after they have reached the disk.
    with psycopg.connect(database.conninfo, dbname="postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {conninfo_to_dict(database.conninfo)['dbname']} (FORCE)")


@pytest.fixture(scope="session")
def model():
    from detectors.model import Model

    return Model.load(device="cpu")


@pytest.fixture
def lowtide(tmp_path, database):
    """The `lowtide` command, with a home of its own, on the `database` fixture."""
    return Command(LOWTIDE_HOME=str(tmp_path / "home"), LOWTIDE_DATABASE_URL=database.conninfo)
