"""The dispatcher, set up as the settings say."""

import logging
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from alerts.courier import Clock
from alerts.digest import Digest
from alerts.dispatcher import Dispatcher
from alerts.sending import MailServer, Sender, SendOptions
from lowtide.service import health
from lowtide.settings import Settings
from store.database import Database


def send_options(settings: Settings) -> SendOptions:
    proxy, password = settings.delivery_proxy, settings.smtp_password
    mail = None
    if settings.smtp_host and settings.smtp_from:
        mail = MailServer(
            host=settings.smtp_host,
            port=settings.smtp_port,
            security=settings.smtp_security,
            sender=settings.smtp_from,
            username=settings.smtp_username,
            password=password.get_secret_value() if password else None,
        )
    return SendOptions(
        timeout_s=settings.delivery_timeout_s,
        console_url=settings.console_url,
        proxy=proxy.get_secret_value() if proxy else None,
        mail=mail,
    )


def dispatcher(
    settings: Settings, database: Database, clock: Clock = lambda: datetime.now(UTC)
) -> Dispatcher:
    logging.getLogger("httpcore").setLevel(logging.INFO)  # its debug lines name endpoints' hosts
    digest = Digest(
        at=settings.digest_at,
        zone=ZoneInfo(settings.digest_timezone),
        ending_days=settings.consent_warning_days,
        problems=lambda now: health.check(settings, database, now).problems,
    )
    return Dispatcher(database, Sender(send_options(settings)), clock, digest)
