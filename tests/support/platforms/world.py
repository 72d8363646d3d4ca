"""The three stand-ins, and a follower that feeds the real pipeline on a clock that tests move."""

import ssl
import time
from datetime import UTC, datetime, timedelta

import trustme

from alerts import endpoints
from lowtide.feeds import following, platforms
from lowtide.people import linking, profiles
from lowtide.service import health
from lowtide.settings import Settings
from store import approvals
from stream.ingest import DirectSink
from stream.intake import Intake
from stream.patience import Patience
from stream.sources.platform import Clock
from tests.support.people import enrol, query
from tests.support.platforms.bluesky import Bluesky
from tests.support.platforms.mastodon import Mastodon
from tests.support.platforms.x import TOKEN, X

NOON = datetime(2025, 3, 10, 12, tzinfo=UTC)


class Platforms:
    def __init__(self, folder, clock=lambda: datetime.now(UTC)):
        authority, self.tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self.tls)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        self.bluesky, self.mastodon, self.x = Bluesky(clock), Mastodon(clock, self.tls), X(clock)
        self.options = {
            "bluesky_api_url": self.bluesky.url,
            "jetstream_url": self.bluesky.jetstream_url,
            "x_api_url": self.x.url,
            "x_bearer_token": TOKEN,
            "mastodon_private_servers": "127.0.0.1",
            "source_ca_file": str(folder / "ca.pem"),
        }

    @property
    def environment(self):
        return {f"LOWTIDE_{name.upper()}": value for name, value in self.options.items()}

    def __getitem__(self, name):
        return getattr(self, name)

    def close(self):
        for server in (self.bluesky, self.mastodon, self.x):
            server.close()


class World(Platforms):
    def __init__(self, folder, database, model):
        from stream.pipeline import Pipeline

        self.now = NOON
        super().__init__(folder, lambda: self.now)
        self.database = database
        self.pipeline = Pipeline(database, model)
        self.sent, self.sleeps = [], []
        self.sink_fault = self.follower = None
        self.intake = Intake(database, lambda _: self.pipeline, lambda: self.now, Patience(0))
        self.sink = DirectSink(self.intake)

    @property
    def settings(self):
        return Settings(**self.options)

    def allow(self, route=True, x=True):
        with self.database.transaction() as connection:
            if route:  # nothing is ever dispatched to it
                endpoints.register(connection, f"{self.x.url}/hook", actor="amina", now=self.now)
            if x:
                approvals.record(connection, "letter 1", actor="amina", now=self.now)

    def link(self, ref, platform, name, confirm=True, **terms):
        if not query(self.database, "SELECT 1 FROM accounts WHERE ref = :ref", ref=ref):
            enrol(self.database, ref, **terms)
        by = {"actor": "amina", "now": self.now}
        typed = self[platform].join(name)
        handle = profiles.link(self.settings, self.database, ref, platform, typed, **by)
        with self.database.transaction() as connection:
            return linking.confirm_by_staff(connection, handle, "Met", **by) if confirm else handle

    def start(self, **options):
        """Start the follower, as a new process would."""
        self.stop()
        self.options |= options
        sources = platforms.sources(self.settings, Clock(lambda: self.now, self._sleep))
        self.follower = following.new_follower(
            self.settings, self.database, self, sources, clock=lambda: self.now
        )
        return self.follower

    def stop(self):
        if self.follower:
            self.follower.close()

    def close(self):
        self.stop()
        super().close()

    def send(self, events):
        if self.sink_fault:
            raise self.sink_fault
        self.sent += events
        return self.sink.send(events)

    def _sleep(self, stop, seconds):
        self.sleeps.append(seconds)
        stop.wait(0.01)

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            self.follower.step()
            self.follower.wake.wait(0.01)

    def settle(self, **later):
        """Move the clock on, and step until no poll is running and nothing can be sent."""
        self.now += timedelta(**later)
        self.follower.step()
        self.until(lambda: not self.follower.busy)

    def texts(self, ref="s1"):
        """What the database holds, oldest first."""
        statement = """
            SELECT text FROM posts JOIN accounts a ON a.id = account_id
            WHERE ref = :ref AND text IS NOT NULL ORDER BY created_at, posts.id
        """
        return [row[0] for row in query(self.database, statement, ref=ref)]

    def closed_by_tick(self):
        """The last day that is closed after a tick."""
        self.pipeline.tick(self.now)
        return query(self.database, "SELECT closed_through FROM timelines")[0][0]

    def problem(self, platform):
        """What `status` says, once the follower has reported."""
        self.settle(seconds=3)
        source = health.check(self.settings, self.database, self.now).sources.get(platform)
        return source and source.problem

    def faults(self, seconds=3):
        self.settle(seconds=seconds)
        rows = query(
            self.database, "SELECT label, value FROM totals WHERE family = 'source_faults'"
        )
        return dict(rows)
