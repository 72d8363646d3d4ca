"""Settings for routing and delivery."""

import re
from datetime import time
from email.utils import parseaddr
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator


def _known_zone(zone: str) -> str:
    if zone != "UTC" and zone not in available_timezones():
        raise ValueError("give a time zone such as Europe/London")
    return zone


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class AlertSettings(BaseModel):
    delivery_timeout_s: float = Field(
        15, gt=0, le=60, description="The time limit for one whole attempt at a delivery."
    )
    delivery_proxy: SecretStr | None = Field(
        None, description="An HTTP proxy for webhooks. `HTTPS_PROXY` and the like are ignored."
    )
    digest_at: time = Field(time(8), description="When the daily digest is sent.")
    digest_timezone: TimeZone = Field("UTC", description="The time zone of `digest_at`.")
    smtp_host: str | None = Field(None, description="The mail server for `mailto:` endpoints.")
    smtp_port: int = Field(587, gt=0, lt=2**16, description="The mail server's port.")
    smtp_security: Literal["starttls", "tls", "none"] = Field(
        "starttls", description="`starttls`, `tls`, or `none` for a server on loopback."
    )
    smtp_username: str | None = Field(None, description="The login at the mail server.")
    smtp_password: SecretStr | None = Field(None, description="The password at the mail server.")
    smtp_from: str | None = Field(None, description="The address that email comes from.")

    @field_validator("digest_at")
    @classmethod
    def _wall_clock(cls, at: time) -> time:
        if at.tzinfo:
            raise ValueError('give a time such as "08:00", and its zone in digest_timezone')
        return at

    @field_validator("delivery_proxy")
    @classmethod
    def _proxy_url(cls, proxy: SecretStr | None) -> SecretStr | None:
        if proxy and not re.fullmatch(r"https?://\S+", proxy.get_secret_value()):
            raise ValueError("give a URL such as http://proxy.example.org:3128")
        return proxy

    @field_validator("smtp_from")
    @classmethod
    def _mailbox(cls, sender: str | None) -> str | None:
        if sender and not (sender.isprintable() and re.fullmatch(r".+@.+", parseaddr(sender)[1])):
            raise ValueError("give an address such as lowtide@example.org")
        return sender
