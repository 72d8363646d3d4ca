"""The queue."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import Response

from alerts import queue
from lowtide.console.pages import PageNumber
from lowtide.console.visits import AnyMember, ThisVisit
from store.casework import Selection

router = APIRouter()

Shown = Literal["open", "mine", "unassigned", "snoozed", "closed"]


@router.get("/")
def queue_page(
    visit: ThisVisit, me: AnyMember, show: Shown = "open", page: PageNumber = 1
) -> Response:
    if not me.works_cases:
        return visit.go("/coverage")
    selection = {
        "open": Selection(),
        "mine": Selection(assignee=me.name),
        "unassigned": Selection(unassigned=True),
        "snoozed": Selection(view="snoozed"),
        "closed": Selection(view="closed"),
    }[show]
    with visit.site.database.transaction() as connection:
        offset = (page - 1) * queue.PAGE
        found = queue.page(connection, selection, visit.now, groups=me.groups, offset=offset)
    more = offset + len(found.items) < found.total
    return visit.page("queue.html", show=show, found=found, page=page, more=more)
