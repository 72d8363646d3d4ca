"""The clients of the live platforms, as the settings say. Making one contacts nothing."""

import ssl
import threading
from dataclasses import replace
from datetime import timedelta
from functools import partial

import httpx

from detectors.records.errors import LowtideError
from lowtide.feeds.feeding import wall_clock
from lowtide.settings import Settings
from stream.sources.bluesky import Bluesky
from stream.sources.jetstream import Jetstream
from stream.sources.mastodon import Mastodon
from stream.sources.platform import Clock
from stream.sources.polling import Source
from stream.sources.web import Web
from stream.sources.x import X, XOptions
from stream.sources.x_rules import Rules
from stream.sources.x_stream import XStream

WALL_CLOCK = Clock(wall_clock)


def sources(
    settings: Settings, clock: Clock = WALL_CLOCK, stop: threading.Event | None = None
) -> dict[str, Source]:
    """By platform. X is there only with a token. Once `stop` is set, no request is made."""
    web = _web(settings, clock, stop or threading.Event())
    private = frozenset(settings.mastodon_private_servers.lower().replace(",", " ").split())
    every = timedelta(seconds=settings.poll_seconds)
    recheck = timedelta(hours=settings.recheck_hours)
    silence_s = settings.source_silence_seconds
    made = {
        "bluesky": Source(
            platform=Bluesky(web, settings.bluesky_api_url),
            poll_every=every,
            recheck_every=recheck,
            new_listener=partial(Jetstream, clock, settings.jetstream_url, web.tls, silence_s),
        ),
        "mastodon": Source(
            platform=Mastodon(replace(web, guarded=True, private_hosts=private)),
            poll_every=timedelta(seconds=settings.mastodon_poll_seconds),
            recheck_every=recheck,
        ),
    }
    if options := _x_options(settings):
        made["x"] = Source(
            platform=X(web, options),
            poll_every=every,
            recheck_every=timedelta(hours=settings.x_recheck_hours),
            new_listener=partial(XStream, web, options, silence_s),
        )
    return made


def remove_x_rules(settings: Settings) -> None:
    """Take back the stream rules, which name the people followed and outlive the process."""
    if options := _x_options(settings):
        Rules(_web(settings, WALL_CLOCK, threading.Event()), options).set(())


def _web(settings: Settings, clock: Clock, stop: threading.Event) -> Web:
    file = settings.source_ca_file
    try:
        tls = ssl.create_default_context(cafile=file) if file else httpx.create_ssl_context()
    except OSError as error:
        raise LowtideError(f"Cannot load source_ca_file: {error.strerror}.") from None
    return Web(clock=clock, tls=tls, timeout_s=settings.source_timeout_seconds, stop=stop)


def _x_options(settings: Settings) -> XOptions | None:
    if not settings.x_bearer_token:
        return None
    return XOptions(
        url=settings.x_api_url,
        token=settings.x_bearer_token.get_secret_value(),
        replies=settings.x_replies,
        rule_characters=settings.x_rule_characters,
        ca_file=str(settings.source_ca_file) if settings.source_ca_file else None,
    )
