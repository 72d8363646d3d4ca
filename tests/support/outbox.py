"""A service with alerts in its outbox, raised as the pipeline raises them, and a clock to move."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from alerts import notices, raising, routes
from alerts.policy import Episode, Severity, Turn
from detectors.records.events import Post
from detectors.records.scores import Change, Reasons, RiskDay, Theme
from lowtide.people import enrolment
from lowtide.service.dispatching import dispatcher
from lowtide.settings import Settings
from store import accounts, consent, deliveries, dispatches
from store.timelines import Timeline
from tests.support.people import STATEMENT, enrol, query
from tests.support.receiver import Receiver

MONDAY_NOON = datetime(2025, 3, 3, 12, tzinfo=UTC)
REASONS = Reasons(
    risk_days=(RiskDay(1, 0.4), RiskDay(3, 0.2)),
    themes=(Theme("mood", 6), Theme("sleep", 1)),
    changes=(Change("insomnia_index", -0.8, 0.2, 4.0),),
    posts=61,
    active_days=20,
)


class Service(ExitStack):
    def __init__(self, database, now=MONDAY_NOON):
        super().__init__()
        self.database = database
        self.now = now
        self.settings = {}
        self._serial = count()

    def receiver(self, *answers, status=204, **options):
        receiver = self.enter_context(Receiver(*answers, status=status))
        return receiver.register(self.database, now=self.now, **options)

    def do(self, change, *arguments, **options):
        """Call one of the functions that take a connection, an actor and the time."""
        with self.database.transaction() as connection:
            return change(connection, *arguments, actor="ada", now=self.now, **options)

    def route(self, name, **changes):
        self.do(routes.change, name, changes)

    def enrol(self, *refs, **details):
        enrol(self.database, *refs, **details)

    def amend(self, ref, **terms):
        """As `accounts update` does."""
        with self.database.transaction() as connection:
            old = consent.terms_of(connection, ref)
        self.do(enrolment.apply, [enrolment.Step(old, replace(old, **terms), ())])

    def turn(self, ref="a1", turn=Turn.OPENED, severity=Severity.ELEVATED):
        """A turn in the account's one episode."""
        with self._account(ref) as (connection, account, timeline):
            raising.record_turn(
                connection,
                account,
                timeline,
                episode=Episode(opened_on=1, severity=severity),
                turn=turn,
                day=self.now.toordinal() - 1,
                risk=0.83,
                reasons=REASONS,
                now=self.now,
            )

    def urgent(self, ref="a1", age=timedelta()):
        with self._account(ref) as (connection, account, timeline):
            post = Post(ref, f"p{next(self._serial)}", self.now - age, STATEMENT)
            raising.record_statement(
                connection, account, timeline, post=post, certainty=0.97, now=self.now
            )

    def withdraw(self, ref="a1"):
        with self._account(ref) as (connection, account, _):
            told = notices.announce_withdrawal(connection, account.id, ref, self.now)
            connection.exec_driver_sql(f"DELETE FROM accounts WHERE id = {account.id}")
        return told

    def mark(self, column, value):
        """Set a column of every alert, as staff's work does."""
        self.query(f"UPDATE alerts SET {column} = :value", value=value)

    def dispatcher(self):
        settings = Settings(**self.settings)
        return dispatcher(settings, self.database, lambda: self.now)

    def drain(self, **later):
        """Move the clock on by `later`, as for timedelta, and do what is due."""
        self.now += timedelta(**later)
        return self.dispatcher().drain()

    def backlog(self):
        with self.database.transaction() as connection:
            return deliveries.backlog(connection, self.now)

    def dispatches(self, **filters):
        with self.database.transaction() as connection:
            return dispatches.find(connection, self.now, **filters)

    def states(self):
        return [(each.state, each.reason) for each in self.dispatches()]

    def query(self, statement, **values):
        return query(self.database, statement, **values)

    @contextmanager
    def _account(self, ref):
        if not self.query("SELECT 1 FROM accounts WHERE ref = :ref", ref=ref):
            self.enrol(ref)
        with self.database.transaction() as connection:
            account = accounts.find(connection, [ref])[ref]
            yield connection, account, Timeline(account.id, "reader", "UTC", live_since=self.now)
