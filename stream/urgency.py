"""Checks posts for urgency ahead of their turn in the pipeline.

Only the alert is written. The post goes through the pipeline later, which finds that alert there.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from alerts import raising
from detectors.records.events import Post
from detectors.records.tallies import urgent_certainty
from store import accounts, health, posts, timelines
from store.database import Connection
from stream.intake import Intake


def check_ahead(intake: Intake, waiting: Sequence[Post]) -> None:
    """Raise the alerts that these posts will call for. History is left to its turn."""
    since = intake.clock() - raising.URGENT_HISTORY
    if not (recent := [post for post in waiting if post.at >= since]):
        return
    model = intake.pipeline().model
    rows = model.read(recent, np.full(len(recent), -1, np.int32))
    raised = 0
    for row in np.flatnonzero(rows.urgent):
        certainty = urgent_certainty(rows.tallies[row])
        raised += intake.transact(partial(_raise, intake, model.reading_id, recent[row], certainty))
    if raised:
        intake.transact(partial(health.add_totals, amounts={("done", "urgent"): raised}))


def _raise(
    intake: Intake, reading_id: str, post: Post, certainty: float, connection: Connection
) -> bool:
    now, named = intake.clock(), accounts.find(connection, [post.account])
    locked = accounts.lock(connection, [each.id for each in named.values()])
    account = next(iter(locked.values()), None)
    if not account or account.refusal(post, now):
        return False
    if posts.versions(connection, [(account.id, post.id)]):
        return False  # it has had its turn, and was only fetched again
    known = timelines.load(connection, locked)
    timeline = known.get(account.id) or timelines.Timeline(account.id, reading_id, account.timezone)
    with connection.begin_nested() as savepoint:
        raised = raising.record_statement(
            connection, account, timeline, post=post, certainty=certainty, now=now
        )
        if not raised:
            savepoint.rollback()  # a statement that joins an alert is counted in its turn
    return raised
