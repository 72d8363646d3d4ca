"""The case page, a person's page, and what staff do to an alert."""

from datetime import date, datetime, timedelta
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, HTTPException
from fastapi.responses import Response

from alerts import cases, queue
from alerts.cases import Profile
from alerts.desk import Desk, Refused
from alerts.policy import Severity
from lowtide.console import words
from lowtide.console.visits import Caseworker, Counsellor, ThisVisit, Visit
from lowtide.reports.charts import Mark
from store import staff
from store.coverage import Outcome
from store.staff import Member

router = APIRouter()

Action = Literal["acknowledge", "assign", "note", "snooze", "wake", "close"]


class _Form(msgspec.Struct):
    seen: Annotated[datetime, msgspec.Meta(tz=True)]
    """When the alert was raised, as the page showed it."""
    text: str = ""
    assignee: str | None = None
    hours: Annotated[int, msgspec.Meta(ge=0, le=10**6)] = 0
    outcome: Outcome | None = None


@router.get("/alerts/{alert_id}")
def case_page(visit: ThisVisit, me: Caseworker, alert_id: str, done: str = "") -> Response:
    return _case(visit, me, alert_id, done=words.DONE.get(done))


@router.post("/alerts/{alert_id}/posts")
def posts_page(visit: ThisVisit, me: Counsellor, alert_id: str) -> Response:
    """A POST, so that no link, prefetch or restored tab reads posts in someone's name."""
    return _case(visit, me, alert_id, with_posts=True)


@router.get("/alerts/{alert_id}/{action}")
def back_to_case(
    visit: ThisVisit, me: Caseworker, alert_id: str, action: Action | Literal["posts"]
) -> Response:
    """A form's address stays in the address bar, from where people copy it."""
    with visit.site.database.transaction() as connection:
        return visit.go(f"/alerts/{queue.find(connection, alert_id, me.groups).id}")


@router.post("/alerts/{alert_id}/{action}")
def act(visit: ThisVisit, me: Caseworker, alert_id: str, action: Action) -> Response:
    try:
        form = msgspec.convert(visit.form, _Form, strict=False)
    except msgspec.ValidationError:
        raise HTTPException(400) from None
    try:
        with visit.site.database.transaction() as connection:
            alert = _do(Desk(connection, me.name, visit.now, me.groups), alert_id, action, form)
    except Refused as refusal:
        return _case(visit, me, alert_id, refused=(action, str(refusal)))
    return visit.go(f"/alerts/{alert.id}?done={action}")


@router.get("/person")
def person_page(visit: ThisVisit, me: Caseworker, account: str) -> Response:
    with visit.site.database.transaction() as connection:
        profile = cases.profile(connection, account, actor=me.name, now=visit.now, groups=me.groups)
    return visit.page("person.html", profile=profile, marks=_marks(profile))


def _do(desk: Desk, alert_id: str, action: Action, form: _Form) -> queue.Alert:
    match action:
        case "acknowledge":
            return desk.acknowledge(alert_id, seen=form.seen)
        case "assign":
            return desk.assign(alert_id, form.assignee, staff_only=True)
        case "note":
            return desk.note(alert_id, form.text)
        case "snooze":
            return desk.snooze(alert_id, timedelta(hours=form.hours), form.text, seen=form.seen)
        case "wake":
            return desk.wake(alert_id)
        case "close":
            if form.outcome is None:
                raise Refused("Choose what you found before you close the alert.")
            return desk.close(alert_id, form.outcome, form.text, seen=form.seen)


def _case(
    visit: Visit,
    me: Member,
    alert_id: str,
    *,
    done: str | None = None,
    refused: tuple[Action, str] | None = None,
    with_posts: bool = False,
) -> Response:
    """The page is drawn after the commit, so nothing is seen that the audit log lacks."""
    with visit.site.database.transaction() as connection:
        case = cases.case(connection, alert_id, actor=me.name, now=visit.now, groups=me.groups)
        group = case.profile.person.group
        colleagues = [each.name for each in staff.every(connection) if each.can_take(group)]
        evidence = (
            cases.evidence(connection, alert_id, actor=me.name, now=visit.now, groups=me.groups)
            if with_posts
            else None
        )
    tried, error = refused or (None, None)
    return visit.page(
        "case.html",
        409 if refused else 200,
        alert=case.alert,
        status=case.status,
        profile=case.profile,
        marks=_marks(case.profile),
        risk_days={risky.day: risky.weight for risky in case.alert.evidence.risk_days},
        colleagues=colleagues,
        evidence=evidence,
        done=done,
        error=error,
        tried=tried,
        typed=visit.form,
    )


def _marks(profile: Profile) -> list[Mark]:
    """What happened to the person's alerts on the days that the chart covers."""

    def closed_day(end: datetime) -> date:
        return profile.person.today(end - timedelta(seconds=1))

    marks = []
    for alert in profile.alerts:
        if alert.severity is Severity.URGENT:
            marks.append(Mark(alert.evidence.day, "urgent"))
            continue
        turns = {"opened": alert.opened_at, "quiet": alert.quiet_at, "resolved": alert.resolved_at}
        marks += [Mark(closed_day(at), kind) for kind, at in turns.items() if at]
        if alert.evidence.day > closed_day(alert.opened_at) and alert.severity is Severity.HIGH:
            marks.append(Mark(alert.evidence.day, "escalated"))
    return [mark for mark in marks if mark.day >= profile.risks[0].day]
