"""The console's routes, and the pages that it answers with when something goes wrong."""

from urllib.parse import quote, urlencode

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from alerts.queue import NoSuchAlert
from lowtide.console.guard import HEALTH_PATH
from lowtide.console.pages import admin, case, coverage, queue, sign_in
from lowtide.console.site import Site
from lowtide.console.visits import SignInNeeded, Visit, signed_in
from store.consent import NoSuchAccount
from store.database import Unavailable

MAX_BODY_BYTES = 256 * 1024
"""Twice what the longest note takes, in any script."""

_TROUBLES = {
    400: ("That did not make sense", "The address or the form is not one that the console made."),
    401: ("Please sign in again", "Your sign-in had ended, so nothing was changed."),
    403: ("Not allowed", ""),
    404: (
        "Nothing here",
        "The address may be wrong, the person may have withdrawn, or they may be in a group that "
        "you do not see.",
    ),
    413: ("That was too long", "Nothing was changed."),
    500: ("Something went wrong", "This is a fault in lowtide. Please tell whoever runs it."),
    503: (
        "The console cannot reach its database",
        "Alerts may be late until it is back. Try again soon, and tell whoever runs lowtide.",
    ),
}


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.site = site
    app.add_api_route(HEALTH_PATH, healthz)
    app.mount("/static", StaticFiles(packages=[("lowtide.console", "static")]))
    private = [queue.router, case.router, coverage.router, admin.router]
    if site.settings.console_proxy_header:
        app.include_router(sign_in.through_proxy)
    else:
        app.include_router(sign_in.public)
        private.append(sign_in.private)
    for router in private:
        app.include_router(router, dependencies=[Depends(signed_in)])

    app.add_exception_handler(SignInNeeded, _to_sign_in)
    for kind in (HTTPException, RequestValidationError, NoSuchAlert, NoSuchAccount, Unavailable):
        app.add_exception_handler(kind, _trouble)
    app.add_exception_handler(Exception, _trouble)
    return app


async def healthz() -> Response:
    """Only that the console answers. The monitor's health is for those who have signed in."""
    return JSONResponse({"ok": True})


def _to_sign_in(request: Request, _: Exception) -> Response:
    visit = Visit.of(request)
    if request.method == "POST":
        return _trouble(request, HTTPException(401))
    wanted, query = _own_path(visit), request.scope["query_string"].decode("latin-1")
    return visit.go("/sign-in?" + urlencode({"next": wanted + (f"?{query}" if query else "")}))


def _trouble(request: Request, error: Exception) -> Response:
    """No error's own message is shown, so a hidden person reads just as one who does not exist."""
    match error:
        case HTTPException():
            status = error.status_code
        case NoSuchAlert() | NoSuchAccount():
            status = 404
        case _:
            status = {RequestValidationError: 400, Unavailable: 503}.get(type(error), 500)
    visit = Visit.of(request)
    title, advice = _TROUBLES.get(status, _TROUBLES[400])
    sent = request.method == "POST" and "alert_id" in request.path_params
    return visit.page(
        "trouble.html",
        status,
        title=title,
        advice=advice or getattr(error, "detail", ""),
        back=_own_path(visit).rpartition("/")[0] if sent and status != 404 else "/",
        unsaved=visit.form.get("text") if visit.is_from_our_page() else None,
    )


def _own_path(visit: Visit) -> str:
    return quote(visit.request.scope["path"].removeprefix(visit.site.base) or "/")
