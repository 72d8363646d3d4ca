"""Which URLs an endpoint may have. Errors never quote one: it may hold a token."""

import ipaddress
import re
from urllib.parse import unquote

from detectors.records.errors import LowtideError

MAX_CHARACTERS = 4000
MAX_MAILBOXES = 20

_MAILBOX = re.compile(r"[\w!#$%&'*+/=^`{|}~-]+(\.[\w!#$%&'*+/=^`{|}~-]+)*@[\w-]+(\.[\w-]+)*", re.A)
_CHANNELS = {
    "hooks.slack.com": "slack",
    "events.pagerduty.com": "pagerduty",
    "events.eu.pagerduty.com": "pagerduty",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def mailboxes(url: str) -> list[str]:
    """The addresses of a `mailto:` URL."""
    found = [unquote(part).strip() for part in url.partition(":")[2].split(",")]
    if len(found) > MAX_MAILBOXES or not all(map(_MAILBOX.fullmatch, found)):
        raise LowtideError(
            f"Give up to {MAX_MAILBOXES} addresses, like mailto:a@example.org,b@example.org."
        )
    return found


def check(url: str, channel: str | None) -> str:
    """Refuse a URL that is unfit for `channel`. Returns the channel, worked out if it is None."""
    import httpx  # every command loads this module, and few need this

    if len(url) > MAX_CHARACTERS:
        raise LowtideError(f"A URL can have {MAX_CHARACTERS:,} characters at most.")
    is_mail = url.lower().startswith("mailto:")
    if channel and is_mail != (channel == "email"):
        raise LowtideError("Email takes a mailto: URL, and every other channel an https:// one.")
    if is_mail:
        mailboxes(url)
        return "email"
    try:
        parsed = httpx.URL(url)
        host = parsed.host
        fit = parsed.scheme in ("http", "https") and host and url.split() == [url]
        fit = fit and (parsed.port is None or 0 < parsed.port < 2**16)
    except (httpx.InvalidURL, ValueError):
        fit = False
    if not fit:
        raise LowtideError("That is not a URL such as https://example.org/hooks/lowtide.")
    if parsed.scheme == "http" and not is_loopback(host):
        raise LowtideError("Plain HTTP is for loopback only. Use an https:// URL.")
    return channel or _CHANNELS.get(host, "webhook")
