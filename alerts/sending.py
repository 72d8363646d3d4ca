"""One attempt to hand a notice to an endpoint, within a time limit for the whole exchange."""

import asyncio
import base64
import socket
import ssl
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import aiosmtplib
import httpx
from standardwebhooks import Webhook

from alerts import channels, payloads, retry
from alerts.messages import Message, compose
from alerts.retry import Failure
from alerts.urls import is_loopback, mailboxes
from detectors.records.errors import LowtideError
from store.endpoints import Address

_BUSY = (408, 429, 502, 503, 504)


@dataclass(frozen=True, kw_only=True)
class MailServer:
    host: str
    port: int
    security: Literal["starttls", "tls", "none"]
    sender: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class SendOptions:
    timeout_s: float = 15.0
    console_url: str | None = None
    proxy: str | None = field(default=None, repr=False)
    mail: MailServer | None = None

    def mail_server(self) -> MailServer:
        if self.mail is None:
            raise LowtideError("Email needs a mail server: set smtp_host and smtp_from.")
        if self.mail.security == "none" and not is_loopback(self.mail.host):
            raise LowtideError("Plain SMTP is for loopback only: set smtp_security to starttls.")
        return self.mail


class Sender:
    """Safe to share between threads."""

    def __init__(self, options: SendOptions) -> None:
        self._options = options
        self._tls = httpx.create_ssl_context()

    def send(self, address: Address, notice_id: str, type_: str, body: str) -> Failure | None:
        """None if the endpoint took it. Libraries' errors can quote the URL, so none gets out."""
        try:
            exchange = self._exchange(address, notice_id, type_, body)
            return asyncio.run(asyncio.wait_for(exchange, self._options.timeout_s))
        except TimeoutError:
            return Failure(f"no answer within {self._options.timeout_s:g} s", down=True)
        except LowtideError as error:
            return Failure(str(error), down=True)
        except aiosmtplib.SMTPRecipientsRefused:
            return Failure("the mail server refused every recipient")
        except aiosmtplib.SMTPResponseException as error:
            return Failure(f"SMTP {error.code}", down=error.code < 500)
        except (httpx.TransportError, aiosmtplib.SMTPException, OSError) as error:
            return Failure(connection_fault(error), down=True)
        except Exception as error:  # one notice that cannot be sent must not stop the rest
            return Failure(f"a fault in lowtide ({type(error).__name__})")

    async def _exchange(
        self, address: Address, notice_id: str, type_: str, body: str
    ) -> Failure | None:
        if address.channel == "webhook":
            return await self._post(address.url, body.encode(), _sign(address, notice_id, body))
        message = compose(notice_id, payloads.decode(type_, body), self._options.console_url)
        if address.channel == "email":
            return await self._mail(address.url, message)
        for request in channels.requests(address, message):
            if failure := await self._post(address.url, request, {}):
                return failure
        return None

    async def _post(self, to: str, content: bytes, headers: dict[str, str]) -> Failure | None:
        # A bare transport, unlike a client, follows no redirect, keeps no cookie, reads no proxy
        # or netrc from the environment and logs no URL. The answer's body is never read.
        url = httpx.URL(to)
        headers = headers | {"content-type": "application/json", "user-agent": "lowtide"}
        if url.userinfo:
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            headers["authorization"] = f"Basic {login}"
        proxy = None if is_loopback(url.host) else self._options.proxy
        async with httpx.AsyncHTTPTransport(verify=self._tls, proxy=proxy) as transport:
            request = httpx.Request("POST", url, headers=headers, content=content)
            response = await transport.handle_async_request(request)
            await response.aclose()
        status = response.status_code
        if response.is_success:
            return None
        return Failure(
            f"HTTP {status}" + (" (redirects are not followed)" if response.is_redirect else ""),
            down=status in _BUSY,
            gone=status == 410,
            retry_after=retry.retry_after(response.headers.get("retry-after", ""), _wall_clock()),
        )

    async def _mail(self, to: str, message: Message) -> Failure | None:
        server = self._options.mail_server()
        recipients = mailboxes(to)
        refused, _ = await aiosmtplib.send(
            channels.email(message, server.sender, recipients, _wall_clock()),
            hostname=server.host,
            port=server.port,
            username=server.username,
            password=server.password,
            use_tls=server.security == "tls",
            start_tls=server.security == "starttls",
            tls_context=self._tls,
        )
        if refused:
            problem = f"the mail server refused {len(refused)} of {len(recipients)} recipients"
            return Failure(problem, partial=True)
        return None


def _wall_clock() -> datetime:
    """Receivers compare what we sign and what they ask for with their own clocks."""
    return datetime.now(UTC)


def _sign(address: Address, notice_id: str, body: str) -> dict[str, str]:
    now = _wall_clock()
    signatures = (Webhook(secret).sign(notice_id, now, body) for secret in address.secrets)
    return {
        "webhook-id": notice_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }


def connection_fault(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "its TLS certificate is not trusted"
        if isinstance(cause, ssl.SSLError):
            return "TLS failed"
        if isinstance(cause, socket.gaierror):
            return "its host name was not found"
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx.ConnectError | aiosmtplib.SMTPConnectError):
        return "could not connect"
    return f"the exchange broke off ({type(error).__name__})"
