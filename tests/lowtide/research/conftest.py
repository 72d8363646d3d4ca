from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from lowtide.research.cohort import open_cohort
from lowtide.research.plan import Plan
from lowtide.settings import Settings
from stream.archives import open_archives
from stream.tables import read_accounts
from tests.support.cohorts import write_cohort


@pytest.fixture
def cohort_of(tmp_path, monkeypatch):
    """Opens events and table rows as a cohort, with a cache of the test's own."""
    monkeypatch.setenv("LOWTIDE_HOME", str(tmp_path / "home"))
    with ExitStack() as stack:

        def opened(events, rows, **plan):
            posts, table = write_cohort(tmp_path, events, rows)
            with open_archives([posts], now=datetime.now(UTC), scratch=tmp_path) as archive:
                cohort = open_cohort(archive, read_accounts(table), Plan(**plan), Settings())
                return stack.enter_context(cohort)

        yield opened
