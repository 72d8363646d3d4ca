"""Puts the console on a port."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import uvicorn

from detectors.records.errors import LowtideError
from lowtide.console.app import create_app
from lowtide.console.guard import Guard
from lowtide.console.site import Site
from lowtide.service.parts import Part
from lowtide.settings import Settings
from lowtide.settings.console import loopback_url
from store import staff
from store.database import Database

_RETRY_SECONDS = 2
_GRACE_SECONDS = 5
_log = logging.getLogger(__name__)


class CannotListen(LowtideError):
    pass


def listen(settings: Settings) -> socket.socket:
    host, port = settings.console_host, settings.console_port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise CannotListen(
            f"The console cannot listen on {host}:{port}: {cause}. Stop what is using that port, "
            "or set LOWTIDE_CONSOLE_PORT."
        ) from None
    # Without this, a page's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(
    settings: Settings,
    database: Database,
    listener: socket.socket,
    *,
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    demo: bool = False,
) -> Iterator[tuple[str, threading.Thread]]:
    """Serve in the background. Yields the console's URL, and the thread that serves it."""
    port = listener.getsockname()[1]
    url = settings.console_url or loopback_url(settings.console_host, port)
    config = uvicorn.Config(
        Guard(create_app(Site(settings, database, url, clock, demo)), url),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # the sign-on proxy is known by its socket's address
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    with listener:
        thread.start()
        _log.info("serving_console", extra={"url": url, "port": port})
        try:
            yield url, thread
        finally:
            server.should_exit = True
            thread.join(2 * _GRACE_SECONDS)


def serve(settings: Settings, part: Part, listener: socket.socket | None) -> None:
    """Serve until `part` is stopped. With no `listener`, the port is waited for."""
    while listener is None:
        try:
            listener = listen(settings)
        except CannotListen as error:
            if part.problem != str(error):
                _log.error("console_port_busy", extra={"problem": str(error)})
            part.problem = str(error)
            if part.stop.wait(_RETRY_SECONDS):
                return
    part.problem = None
    if not part.patience(lambda: _has_staff(part.database)):
        _log.warning("no_staff", extra={"fix": "No one can sign in. Run `lowtide staff add`."})
    with serving(settings, part.database, listener) as (_, thread):
        while not part.stop.wait(1):
            if not thread.is_alive():
                raise LowtideError("The console's server has stopped. See the log.")


def _has_staff(database: Database) -> bool:
    with database.transaction() as connection:
        return bool(staff.every(connection))
