"""Oversight. Access is changed only from the command line, so no one can widen their own here."""

from fastapi import APIRouter
from fastapi.responses import Response

from alerts.queue import PAGE
from lowtide.console.pages import PageNumber
from lowtide.console.visits import Admin, ThisVisit
from store import audit, staff

router = APIRouter()


@router.get("/staff")
def staff_page(visit: ThisVisit, me: Admin) -> Response:
    with visit.site.database.transaction() as connection:
        everyone = staff.every(connection)
    if me.groups is not None:
        own = set(me.groups)
        everyone = [each for each in everyone if each.groups is None or own & set(each.groups)]
    return visit.page("staff.html", members=everyone)


@router.get("/audit")
def audit_page(
    visit: ThisVisit,
    me: Admin,
    actor: str = "",
    account: str = "",
    action: str = "",
    page: PageNumber = 1,
) -> Response:
    with visit.site.database.transaction() as connection:
        found = audit.entries(
            connection,
            actor=actor.strip() or None,
            account=account.strip() or None,
            action=action or None,
            groups=me.groups,
            limit=PAGE + 1,
            offset=(page - 1) * PAGE,
        )
    return visit.page(
        "audit.html",
        entries=found[::-1][:PAGE],
        asked={"actor": actor, "account": account, "action": action},
        page=page,
        more=len(found) > PAGE,
    )
