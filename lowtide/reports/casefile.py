"""A person's course and an alert's reasons, drawn in the terminal."""

from collections.abc import Sequence
from datetime import date, datetime

from alerts import wording
from alerts.amounts import counted, duration
from alerts.cases import RECENT_DAYS, SHOWN_STRENGTH, Case, Day, Evidence, Profile
from alerts.policy import Severity
from alerts.queue import Alert
from detectors.records.scores import Theme
from lowtide.cli.terminal import show, show_table
from store.people import Person

_BARS = "▁▂▃▄▅▆▇█"
_UNKNOWN = "·"
_LABEL = 22


def bars(shares: Sequence[float | None]) -> str:
    """On a scale from 0 to 1. What is not known is a dot, never a low bar."""
    return "".join(
        _UNKNOWN if share is None else _BARS[min(int(share * len(_BARS)), len(_BARS) - 1)]
        for share in shares
    )


def risk_now(person: Person) -> str:
    return wording.STANDING_WORDS[person.standing] if person.risk is None else f"{person.risk:.2f}"


def line(label: str, *values: object) -> None:
    """A labelled line for each value, or none."""
    for value in values:
        show(f"{label:<{_LABEL}}{value}".rstrip())
        label = ""


def show_case(case: Case, now: datetime) -> None:
    alert, person = case.alert, case.profile.person
    show(f"{alert.severity.upper()} alert {alert.id} for {person.account}")
    show()
    waited = duration(now - alert.raised_at)
    line("Raised", f"{wording.local_time(alert.raised_at)}, {waited} ago")
    line("Status", _status(alert, case.status))
    line("Assigned to", alert.assignee or "no one")
    if alert.resolved_at:
        line("Resolved", f"by new posts, on {alert.resolved_at:%Y-%m-%d}")
    show_reasons(alert)
    show_profile(case.profile, alert)


def show_reasons(alert: Alert) -> None:
    evidence = alert.evidence
    if alert.severity is Severity.URGENT:
        statements = counted(alert.statements, "statement")
        line("Why", f"{statements} that read as self-harm, on {evidence.day}")
        return
    posts = counted(evidence.evidence.posts, "post")
    days = counted(evidence.evidence.active_days, "day")
    line("Why", f"risk was {evidence.risk:.2f} on {evidence.day}, from {posts} on {days}")
    line("Risk days", ", ".join(f"{each.day} ({each.weight:.0%})" for each in evidence.risk_days))
    line("Themes", ", ".join(map(wording.theme_words, evidence.themes)) or "none stands out")
    changes = [wording.change_words(change) for change in evidence.changes]
    line("Against their usual", *changes or ["nothing notable, or no baseline yet"])


def show_profile(profile: Profile, alert: Alert | None) -> None:
    person, levels = profile.person, profile.thresholds
    show()
    if person.risk is None:
        line("Risk now", f"not scored: {wording.STANDING_REASONS[person.standing]}")
    else:
        line("Risk now", f"{person.risk:.2f}" + (", in an episode" if profile.in_episode else ""))
    if levels:
        line("Thresholds", f"open {levels.open:g}, high {levels.high:g}, close {levels.close:g}")
        risks = [point.risk for point in profile.risks[-56:]]
        line("Last 8 weeks", bars(risks), f"to today; {_UNKNOWN} is a day with no score")
    if person.risk is not None:
        line("Themes now", ", ".join(map(wording.theme_words, _themes(profile.days))) or "none")
    if any(day.posts for day in profile.days):
        _show_days(
            profile.days, {each.day for each in alert.evidence.risk_days} if alert else set()
        )
    _show_hours(profile)
    if others := [each for each in profile.alerts if each != alert]:
        show()
        show_table(
            ("other alerts", "severity", "opened", "outcome"),
            ((a.id, a.severity, f"{a.opened_at:%Y-%m-%d}", a.outcome or "open") for a in others),
        )
    for note in profile.notes:
        show()
        occasion = {"note": "", "snooze": ", on snoozing", "close": ", on closing"}[note.kind]
        show(f"Note by {note.author}, {wording.local_time(note.written_at)}{occasion}:")
        _quote(note.text)
    show()
    show(wording.NOT_A_DIAGNOSIS)


def show_evidence(evidence: Evidence, timezone: str | None) -> None:
    if evidence.days_gone:
        show()
        days = ", ".join(map(str, evidence.days_gone))
        why = "they were deleted, are over 28 days old, or are still on their way"
        show(f"No posts are held for {days}: {why}.")
    if evidence.stand_ins:
        show("In their place, these are the posts of the last 28 days that show symptoms.")
    for post in evidence.posts:
        tags = ["URGENT"] * post.urgent + [wording.SYMPTOM_WORDS[name] for name in post.symptoms]
        show()
        show(f"{wording.local_time(post.created_at, timezone)}  {', '.join(tags)}".rstrip())
        _quote(post.text)
    if evidence.left_out:
        show()
        show(f"{evidence.left_out:,} more, with weaker symptoms, are not shown.")


def _quote(text: str) -> None:
    """The margin keeps anyone's words from passing as a line of ours."""
    for each in text.splitlines():
        show(f"  | {each}")


def _status(alert: Alert, status: str) -> str:
    if alert.outcome:
        return f"closed by {alert.closed_by}: {wording.OUTCOME_WORDS[alert.outcome]}"
    if status == "snoozed":
        return f"snoozed until {wording.local_time(alert.snoozed_until)}"
    return f"acknowledged by {alert.acknowledged_by}" if alert.acknowledged_at else status


def _themes(days: Sequence[Day]) -> list[Theme]:
    themes = [
        Theme(name, sum(day.symptoms[name] >= SHOWN_STRENGTH for day in days[-RECENT_DAYS:]))
        for name in wording.SYMPTOM_WORDS
    ]
    return sorted((theme for theme in themes if theme.days), key=lambda theme: -theme.days)


def _show_days(days: Sequence[Day], risk_days: set[date]) -> None:
    show()
    line("Last 28 days", f"{days[0].day:%d %b}".ljust(2 * len(days) - 6) + "today")
    counts = ("+" if d.posts > 9 else str(d.posts) if d.watched else _UNKNOWN for d in days)
    line("  posts", " ".join(counts))
    for name, words in wording.SYMPTOM_WORDS.items():
        if any(shown := [day.symptoms[name] >= SHOWN_STRENGTH for day in days]):
            line(f"  {words}", " ".join("■" if each else " " for each in shown))
    if any(marked := [day.day in risk_days for day in days]):
        line("  risk days", " ".join("^" if each else " " for each in marked))


def _show_hours(profile: Profile) -> None:
    rows = {f"  last {RECENT_DAYS} days": profile.hours.recent, "  usual": profile.hours.usual}
    if any(rows.values()):
        show()
        line("Posting hours", "".join(f"{hour:02}-{hour + 3:02} " for hour in range(0, 24, 3)))
        for label, shares in rows.items():
            line(label, "".join(f"{share:5.0%} " for share in shares or ()) or "not known")
