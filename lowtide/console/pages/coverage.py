"""Whom the monitor can speak for, and how its alerts have been handled."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import Response

from alerts.queue import PAGE
from lowtide.console.pages import PageNumber
from lowtide.console.visits import AnyMember, Caseworker, ThisVisit
from store import coverage, people
from store.standing import Standing

router = APIRouter()


@router.get("/coverage")
def coverage_page(visit: ThisVisit, me: AnyMember) -> Response:
    days = visit.site.settings.consent_warning_days
    with visit.site.database.transaction() as connection:
        counts = coverage.coverage(connection, visit.now, groups=me.groups, ending_days=days)
        workload = coverage.workload(connection, visit.now, groups=me.groups)
    return visit.page("coverage.html", counts=counts, workload=workload)


@router.get("/people")
def people_page(
    visit: ThisVisit,
    me: Caseworker,
    show: Standing | Literal["everyone", "ending"] = "everyone",
    page: PageNumber = 1,
) -> Response:
    with visit.site.database.transaction() as connection:
        found = people.roster(
            connection,
            visit.now,
            groups=me.groups,
            standing=show if isinstance(show, Standing) else None,
            ending_days=visit.site.settings.consent_warning_days if show == "ending" else None,
            limit=PAGE + 1,
            offset=(page - 1) * PAGE,
        )
    more = len(found) > PAGE
    return visit.page("people.html", show=show, people=found[:PAGE], page=page, more=more)
