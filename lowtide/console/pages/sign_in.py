"""Signing in by password, link or proxy; signing out; and changing one's own password."""

import re
from collections.abc import Callable

import anyio
from fastapi import APIRouter, HTTPException
from fastapi.responses import Response

from lowtide.console.members import LINK_PATH
from lowtide.console.passwords import WeakPassword
from lowtide.console.sessions import TRIES_SPAN, Keys, NotLetIn, TooManyTries
from lowtide.console.visits import AnyMember, Guest, ThisVisit, Visit

public, private, through_proxy = APIRouter(), APIRouter(), APIRouter()

# No second slash, backslash or dot segment, which a browser could take for another site.
_OWN_PAGE = re.compile(r"(/|(/[\w%-]+)+)(\?[\w%&=+.~-]*)?", re.ASCII)


@public.get("/sign-in")
def sign_in_page(visit: Guest, next: str = "/") -> Response:
    if visit.door.member():
        return visit.go(_own_page(next))
    return visit.page("sign_in.html", next=_own_page(next), name="", error=None)


@public.post("/sign-in")
async def sign_in(visit: Guest) -> Response:
    name, wanted = visit.form.get("name", ""), _own_page(visit.form.get("next", "/"))
    return await _admit(
        visit,
        lambda: visit.door.by_password(name, visit.form.get("password", "")),
        wanted,
        lambda status, error: visit.page(
            "sign_in.html", status, next=wanted, name=name, error=error
        ),
    )


@public.get(LINK_PATH)
def link_page(visit: Guest, token: str = "") -> Response:
    return _link_page(visit, token, 200, None)


@public.post(LINK_PATH)
async def use_link(visit: Guest) -> Response:
    token = visit.form.get("token", "")
    return await _admit(
        visit,
        lambda: visit.door.by_link(token, _new_password(visit)),
        "/",
        lambda status, error: _link_page(visit, token, status, error),
    )


@through_proxy.get("/sign-in")
def sign_in_through_proxy(visit: Guest, next: str = "/") -> Response:
    if (name := visit.vouched_name()) is None:
        raise HTTPException(403, "Open the console through your organisation's sign-on page.")
    member = visit.door.member()
    try:
        keys = None if member and member.name == name else visit.door.by_proxy(name)
    except NotLetIn as error:
        raise HTTPException(403, str(error)) from None
    return visit.go(_own_page(next), keys)


@private.post("/sign-out")
def sign_out(visit: ThisVisit, me: AnyMember) -> Response:
    visit.door.leave(me)
    return visit.go("/sign-in")


@private.get("/password")
def password_page(visit: ThisVisit, changed: bool = False) -> Response:
    return visit.page("password.html", changed=changed, error=None)


@private.post("/password")
async def change_password(visit: ThisVisit, me: AnyMember) -> Response:
    current = visit.form.get("password", "")
    return await _admit(
        visit,
        lambda: visit.door.by_password(me.name, current, _new_password(visit) or ""),
        "/password?changed=1",
        lambda status, error: visit.page("password.html", status, changed=False, error=error),
    )


async def _admit(
    visit: Visit, enter: Callable[[], Keys], wanted: str, again: Callable[[int, str], Response]
) -> Response:
    def attempt() -> Response:
        try:
            return visit.go(wanted, enter())
        except TooManyTries as error:
            response = again(429, str(error))
            response.headers["Retry-After"] = str(TRIES_SPAN.seconds)
            return response
        except NotLetIn as error:
            return again(401, str(error))
        except WeakPassword as error:
            return again(400, str(error))

    return await anyio.to_thread.run_sync(attempt, limiter=visit.site.hashing)


def _link_page(visit: Visit, token: str, status: int, error: str | None) -> Response:
    try:
        invited = visit.door.invited(token)
    except NotLetIn as spent:
        return visit.page("sign_in.html", 401, next="/", name="", error=str(spent))
    return visit.page("sign_in_link.html", status, token=token, invited=invited, error=error)


def _new_password(visit: Visit) -> str | None:
    if visit.form.get("new") != visit.form.get("again"):
        raise WeakPassword("The two new passwords differ.")
    return visit.form.get("new")


def _own_page(wanted: str) -> str:
    return wanted if _OWN_PAGE.fullmatch(wanted) and "%2e" not in wanted.lower() else "/"
