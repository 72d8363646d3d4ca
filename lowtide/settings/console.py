"""Settings for the staff console."""

from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from alerts.urls import is_loopback
from lowtide.settings.alerts import TimeZone

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_LOOPBACK = (ip_address("127.0.0.1"), ip_address("::1"))


class ConsoleSettings(BaseModel):
    console_host: str = Field("127.0.0.1", description="The address that the console listens on.")
    console_port: int = Field(8464, ge=0, le=65535, description="Its port; 0 takes a free one.")
    console_url: str | None = Field(
        None,
        pattern=r"^https?://([A-Za-z0-9._-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[A-Za-z0-9._~-]+)*/?$",
        validate_default=True,
        description="Where staff open the console, and where messages link. By default its own "
        "address on loopback. Any other must be https.",
    )
    console_timezone: TimeZone = Field(
        "UTC", description="The staff's time zone, for notes and the audit log."
    )
    console_session_hours: float = Field(
        12, gt=0, le=168, description="How long a sign-in lasts at most."
    )
    console_idle_minutes: float = Field(
        60, ge=1, le=10_080, description="How long a sign-in lasts with no page opened."
    )
    console_proxy_header: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9-]+$",
        description="The header in which a sign-on proxy names the member of staff. Setting it "
        "turns passwords and links off.",
    )
    console_proxy_addresses: list[IPvAnyNetwork] = Field(
        [], description='The addresses that the proxy connects from, such as `["10.0.0.5"]`.'
    )
    console_proxy_secret: SecretStr | None = Field(
        None,
        min_length=20,
        description="What the proxy must send as `X-Lowtide-Proxy-Secret`. Needed on loopback.",
    )

    @field_validator("console_url")
    @classmethod
    def _reachable(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url:
            if url.startswith("http:") and not is_loopback(urlsplit(url).hostname or ""):
                raise ValueError("plain HTTP is for loopback only; give an https:// URL")
            return url.rstrip("/")
        host, port = info.data.get("console_host", "localhost"), info.data.get("console_port")
        if not is_loopback(_EVERY_ADDRESS.get(host, host)):
            raise ValueError("give the https:// URL at which staff reach this console_host")
        return loopback_url(host, port) if port else None

    @model_validator(mode="after")
    def _proxy_is_explicit(self) -> Self:
        trusted = self.console_proxy_addresses
        if not (self.console_proxy_header or trusted or self.console_proxy_secret):
            return self
        if not (self.console_proxy_header and trusted):
            raise ValueError("console_proxy_header and console_proxy_addresses go together")
        # Every program on this machine connects from loopback, and anyone at all from /0.
        shared = any(net.is_loopback or any(own in net for own in _LOOPBACK) for net in trusted)
        if shared and not self.console_proxy_secret:
            raise ValueError(
                "others can connect from console_proxy_addresses, so set console_proxy_secret too"
            )
        return self


def loopback_url(host: str, port: int) -> str:
    """
    >>> loopback_url("0.0.0.0", 8464), loopback_url("::", 8464)
    ('http://127.0.0.1:8464', 'http://[::1]:8464')
    """
    host = _EVERY_ADDRESS.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
