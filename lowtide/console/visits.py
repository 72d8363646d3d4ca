"""One request: who is behind it, whether its form is ours, and how it is answered."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from ipaddress import ip_address
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from lowtide.console import members, tokens
from lowtide.console.sessions import BROWSER_LIFE, Door, Keys
from lowtide.console.site import Site
from store.staff import Member

_MAX_FIELDS = 20


class SignInNeeded(Exception):
    pass


@dataclass
class Visit:
    site: Site
    request: Request
    now: datetime
    form: dict[str, str]
    member: Member | None = None

    @classmethod
    def of(cls, request: Request) -> "Visit":
        if not hasattr(request.state, "visit"):
            site: Site = request.app.state.site
            request.state.visit = cls(site, request, site.clock(), {})
        visit: Visit = request.state.visit
        return visit

    @property
    def door(self) -> Door:
        settings = self.site.settings
        return Door(
            self.site.database,
            Keys(self._cookie("session"), self._cookie("browser")),
            self.now,
            life=timedelta(hours=settings.console_session_hours),
            idle=timedelta(minutes=settings.console_idle_minutes),
        )

    def vouched_name(self) -> str | None:
        """Whom the sign-on proxy names. The address is the socket's own, never a header's."""
        settings, headers = self.site.settings, self.request.headers
        names = headers.getlist(settings.console_proxy_header or "")
        peer, secret = self.request.client, settings.console_proxy_secret
        if not peer or len(names) != 1:  # a second one is the browser's, which the proxy let by
            return None
        if not any(ip_address(peer.host) in net for net in settings.console_proxy_addresses):
            return None
        given = headers.get("x-lowtide-proxy-secret", "")
        if secret and not tokens.same(given, secret.get_secret_value()):
            return None
        return members.canonical(names[0])

    def is_from_our_page(self) -> bool:
        """Other ports and subdomains can set our cookies, so the token alone is not enough."""
        headers = self.request.headers
        if "sec-fetch-site" in headers:
            return headers["sec-fetch-site"] == "same-origin"
        own = urlsplit(self.site.url)
        origins = (None, f"{own.scheme}://{own.netloc}", f"http://{headers.get('host')}")
        return headers.get("origin") in origins

    def check_form(self) -> None:
        cookie = self._cookie("session")
        fresh = cookie and tokens.same(self.form.get("csrf", ""), tokens.for_forms(cookie))
        if self.request.method == "POST" and not (fresh and self.is_from_our_page()):
            raise HTTPException(403, "That page was out of date, so nothing was changed.")

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        """Before sign-in the session cookie is a random value that only keys the CSRF token."""
        cookie = self._cookie("session") or tokens.new()
        values |= {"me": self.member, "now": self.now, "csrf": tokens.for_forms(cookie)}
        values["health"] = self.site.health() if self.member else None
        response = HTMLResponse(self.site.render(template, values), status)
        if not self._cookie("session") and template.startswith("sign_in"):
            self._set_cookie(response, "session", cookie, self.door.life)
        return response

    def go(self, path: str, keys: Keys | None = None) -> Response:
        """Redirect to a path of the console, with the cookies of a new session if given."""
        response = RedirectResponse(self.site.base + path, 303)
        if keys:
            self._set_cookie(response, "session", keys.session, self.door.life)
            self._set_cookie(response, "browser", keys.browser, BROWSER_LIFE)
        return response

    def _cookie(self, kind: str) -> str:
        return self.request.cookies.get(self._cookie_name(kind), "")

    def _cookie_name(self, kind: str) -> str:
        return f"{'__Host-' if self.site.is_https else ''}lowtide_{kind}"

    def _set_cookie(self, response: Response, kind: str, value: str, life: timedelta) -> None:
        response.set_cookie(
            self._cookie_name(kind),
            value,
            max_age=int(life.total_seconds()),
            secure=self.site.is_https,
            httponly=True,
            samesite="lax",  # under strict, a link in a message would find everyone signed out
        )


async def _arrived(request: Request) -> Visit:
    visit = Visit.of(request)
    body = (await request.body()).decode(errors="replace")
    try:
        fields = parse_qsl(body, max_num_fields=_MAX_FIELDS)
    except ValueError:
        raise HTTPException(400) from None
    visit.form = {name: value.replace("\r\n", "\n") for name, value in fields}
    return visit


def _guest(visit: Annotated[Visit, Depends(_arrived)]) -> Visit:
    visit.check_form()
    return visit


def signed_in(visit: Annotated[Visit, Depends(_arrived)]) -> Member:
    member = visit.door.member()
    by_proxy = visit.site.settings.console_proxy_header
    if member is None or (by_proxy and visit.vouched_name() != member.name):
        raise SignInNeeded
    visit.member = member
    visit.check_form()
    return member


def _allowed(may: Callable[[Member], bool]) -> Callable[[Member], Member]:
    def check(member: Annotated[Member, Depends(signed_in)]) -> Member:
        if not may(member):
            raise HTTPException(403, "Your role does not include this.")
        return member

    return check


Guest = Annotated[Visit, Depends(_guest)]
"""A visit that needs no sign-in."""
ThisVisit = Annotated[Visit, Depends(_arrived)]
AnyMember = Annotated[Member, Depends(signed_in)]
Caseworker = Annotated[Member, Depends(_allowed(lambda member: member.works_cases))]
Counsellor = Annotated[Member, Depends(_allowed(lambda member: member.reads_posts))]
Admin = Annotated[Member, Depends(_allowed(lambda member: member.administers))]
