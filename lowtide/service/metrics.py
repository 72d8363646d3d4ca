"""`/healthz`, `/livez` and Prometheus `/metrics`.

The figures come from the database, so any one process can speak for the whole monitor.
"""

import json
import logging
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.registry import Collector

from detectors.records.errors import LowtideError
from lowtide.feeds.feeding import wall_clock
from lowtide.service import health
from lowtide.settings import Settings
from store.database import Database

_FRESH_SECONDS = 1.0
_log = logging.getLogger(__name__)


class _Monitor(Collector):
    """The monitor's health, read at most once a second however many ask."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._lock = threading.Lock()
        self._last: tuple[float, health.Health] | None = None

    def health(self) -> health.Health:
        with self._lock:
            if not self._last or time.monotonic() - self._last[0] > _FRESH_SECONDS:
                found = health.check(self._settings, self._database, wall_clock())
                self._last = (time.monotonic(), found)
            return self._last[1]

    def collect(self) -> Iterable[Metric]:
        found = self.health()
        oldest = found.oldest_undelivered
        waited = (wall_clock() - oldest).total_seconds() if oldest else 0
        for name, about, value in (
            ("healthy", "1 unless `lowtide status` finds a problem.", found.healthy),
            ("kafka_lag_messages", "Messages waiting for a worker.", found.lag),
            ("undelivered_messages", "Notices that have not arrived.", found.undelivered),
            ("oldest_undelivered_seconds", "How long the oldest has waited.", waited),
            ("last_tick_timestamp_seconds", "When a tick last ended.", _unix(found.last_tick)),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"lowtide_{name}", about, float(value))

        running = dict.fromkeys(health.needed_parts(self._settings), 0)
        running |= Counter(each.part for each in found.parts)
        newest = {name: _unix(each.newest_post_at) for name, each in found.sources.items()}
        up = {name: not each.problem for name, each in found.sources.items() if each.seen_at}
        for name, about, label, values in (
            ("parts_running", "Processes with a live heartbeat.", "part", running),
            ("newest_post_timestamp_seconds", "The newest post's time.", "source", newest),
            ("source_up", "1 unless the live source has a problem.", "source", up),
            ("set_aside_messages", "Messages now set aside.", "reason", found.set_aside),
        ):
            yield _filled(GaugeMetricFamily(f"lowtide_{name}", about, labels=[label]), values)
        for family, about, label in (
            ("done", "Events and posts taken in, days closed and alerts raised.", "what"),
            ("skipped", "Events dropped.", "reason"),
            ("set_aside", "Messages ever set aside.", "reason"),
            ("source_faults", "Faults met by the live sources.", "fault"),
        ):
            counter = CounterMetricFamily(f"lowtide_{family}", about, labels=[label])
            yield _filled(counter, found.totals.get(family, {}))
        if batches := found.totals.get("batches"):
            about = "The time that batches took."
            count, seconds = int(batches["count"]), batches["seconds"]
            yield SummaryMetricFamily("lowtide_batch_seconds", about, count, seconds)
        if found.model and found.device:
            info = GaugeMetricFamily("lowtide_model_info", "In use.", labels=["model", "device"])
            info.add_metric([found.model, found.device], 1)
            yield info


def _unix(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


def _filled(
    family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float | None]
) -> Metric:
    for label, value in values.items():
        if value is not None:
            family.add_metric([label], float(value))
    return family


@contextmanager
def serving(settings: Settings, database: Database, port: int) -> Iterator[int]:
    """Serve in the background, and yield the port."""
    monitor, registry = _Monitor(settings, database), CollectorRegistry()
    registry.register(monitor)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, kind, body = 200, "application/json", b"{}"
            match self.path.partition("?")[0]:
                case "/metrics":
                    kind, body = CONTENT_TYPE_LATEST, generate_latest(registry)
                case "/healthz":
                    found = monitor.health()
                    status = 200 if found.healthy else 503
                    shown = ("healthy", "problems", "warnings")
                    body = json.dumps({name: getattr(found, name) for name in shown}).encode()
                case "/livez":
                    pass
                case _:
                    status = 404
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, format: str, *args: object) -> None:
            """Requests are not logged."""

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in settings.metrics_host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, request: object, client_address: object) -> None:
            _log.debug("request_failed", exc_info=True)

    try:
        server = Server((settings.metrics_host, port), Handler)
    except OSError as error:
        raise LowtideError(
            f"Cannot serve health and metrics on {settings.metrics_host}:{port}: {error.strerror}. "
            "If lowtide is running already, stop it. Otherwise choose another port with "
            "--metrics-port or LOWTIDE_METRICS_PORT."
        ) from None
    with server:
        port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        _log.info("serving_metrics", extra={"host": settings.metrics_host, "port": port})
        try:
            yield port
        finally:
            server.shutdown()
