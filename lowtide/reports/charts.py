"""Charts of risk as inline SVG, for the replay report and the staff console.

They use no script and no style attribute, and nothing in them is told by colour alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

from markupsafe import Markup

from detectors.records.scores import Thresholds

INK, MUTED, RULE, LINE, WARM, ALARM = (
    "#1f2933",
    "#5f6b7a",
    "#d9dee5",
    "#1d5f8a",
    "#b45f06",
    "#b3261e",
)

Risks = Sequence[tuple[date, float | None]]
"""Days in order. A day that was not scored has no risk, and is never drawn as a low one."""

# The words and the shape of each kind of mark.
_MARKS = {
    "opened": ("opened", "M0,-7 6,4 -6,4z", ALARM),
    "escalated": ("high", "M0,-8 6,0 -6,0zM0,-2 6,6 -6,6z", ALARM),
    "urgent": ("urgent", "M0,-7 7,0 0,7 -7,0z", ALARM),
    "quiet": ("quiet", "M-5,-5h10v10h-10z", MUTED),
    "resolved": ("resolved", "M0,6 6,-5 -6,-5z", LINE),
}
_LEFT, _RIGHT, _TOP, _BOTTOM = 30, 44, 42, 22


@dataclass(frozen=True)
class Mark:
    day: date
    kind: str
    """`opened`, `escalated`, `urgent`, `quiet` or `resolved`."""


@dataclass(frozen=True)
class _Frame:
    first: date
    days: int
    left: float
    right: float
    top: float
    bottom: float

    def x(self, day: date, within: float = 0.5) -> float:
        share = ((day - self.first).days + within) / self.days
        return round(self.left + share * (self.right - self.left), 1)

    def y(self, risk: float) -> float:
        return round(self.bottom - risk * (self.bottom - self.top), 1)


def risk_chart(
    risks: Risks,
    thresholds: Thresholds,
    marks: Sequence[Mark] = (),
    risk_days: Mapping[date, float] | None = None,
    *,
    width: int = 860,
    height: int = 200,
) -> Markup:
    """Risk over time, with the thresholds, a bar under each risk day and a shape for each mark."""
    risk_days = risk_days or {}
    days = [*(day for day, _ in risks), *(mark.day for mark in marks), *risk_days]
    if not days:
        return Markup("")
    first, last = min(days), max(days)
    frame = _Frame(first, (last - first).days + 1, _LEFT, width - _RIGHT, _TOP, height - _BOTTOM)
    scored = [risk for _, risk in risks if risk is not None]
    summary = f"highest {max(scored):.2f}, latest {scored[-1]:.2f}" if scored else "never scored"
    parts = [
        *_unscored(frame, risks, last),
        *_axes(frame, thresholds, last),
        *_risk_days(frame, risk_days),
        _line(frame, risks),
        *_marks(frame, marks),
    ]
    label = f"Risk from {_day(first)} to {_day(last)}: {summary}"
    return _svg("chart", width, height, label, parts)


def sparkline(risks: Risks, *, width: int = 112, height: int = 28) -> Markup:
    """The course of risk at a glance, always on the scale from 0 to 1."""
    scored = [risk for _, risk in risks if risk is not None]
    if not scored:
        return Markup("")
    first = risks[0][0]
    frame = _Frame(first, (risks[-1][0] - first).days + 1, 2, width - 2, 2, height - 2)
    floor = f'<path d="M0,{height - 1}H{width}" stroke="{RULE}"/>'
    under = "".join(
        f"M{frame.x(run[0][0])},{height - 1} {_points(frame, run)}V{height - 1}z"
        for run in _runs(risks)
    )
    shade = f'<path d="{under}" fill="{LINE}" opacity=".14"/>'
    label = f"Risk went from {scored[0]:.2f} to {scored[-1]:.2f}"
    return _svg("sparkline", width, height, label, [floor, shade, _line(frame, risks)])


def share_bar(share: float, *, hollow: bool = False) -> Markup:
    """A bar across `share` of its space. Screen readers skip it, so put the figure beside it."""
    paint = f'fill="none" stroke="{MUTED}"' if hollow else f'fill="{LINE}"'
    bar = f'<rect y="1" width="{share:.1%}" height="10" rx="2" {paint}/>' if share else ""
    return Markup(f'<svg class="bar" width="100%" height="12" aria-hidden="true">{bar}</svg>')


def _svg(kind: str, width: int, height: int, label: str, parts: Sequence[str]) -> Markup:
    return Markup(
        f'<svg class="{kind}" viewBox="0 0 {width} {height}" width="{width}" height="{height}" '
        f'role="img" aria-label="{label}" font-size="11" fill="{MUTED}">{"".join(parts)}</svg>'
    )


def _runs(risks: Risks) -> Iterator[list[tuple[date, float]]]:
    """Stretches of scored days with no day missing."""
    scored = [(day, risk) for day, risk in risks if risk is not None]
    for _, run in groupby(enumerate(scored), lambda pair: pair[1][0].toordinal() - pair[0]):
        yield [point for _, point in run]


def _points(frame: _Frame, run: Sequence[tuple[date, float]]) -> str:
    return " ".join(f"{frame.x(day)},{frame.y(risk)}" for day, risk in run)


def _line(frame: _Frame, risks: Risks) -> str:
    path = "".join(f"M{_points(frame, run)}h0" for run in _runs(risks))
    return (
        f'<path d="{path}" fill="none" stroke="{LINE}" stroke-width="2" '
        'stroke-linecap="round" stroke-linejoin="round"/>'
    )


def _unscored(frame: _Frame, risks: Risks, last: date) -> Iterator[str]:
    runs = list(_runs(risks))
    starts = [frame.x(frame.first, 0), *(frame.x(run[-1][0], 1) for run in runs)]
    stops = [*(frame.x(run[0][0], 0) for run in runs), frame.x(last, 1)]
    for start, stop in zip(starts, stops, strict=True):
        if stop > start:
            yield (
                f'<rect x="{start}" y="{frame.top}" width="{stop - start:.1f}" '
                f'height="{frame.bottom - frame.top}" fill="#eef0f3">'
                "<title>Not scored</title></rect>"
            )
        if stop - start > 64:
            yield _text((start + stop) / 2, frame.bottom - 8, "not scored")


def _axes(frame: _Frame, thresholds: Thresholds, last: date) -> Iterator[str]:
    for risk in (0, 0.5, 1):
        yield f'<path d="M{frame.left},{frame.y(risk)}H{frame.right}" stroke="{RULE}"/>'
        yield _text(frame.left - 6, frame.y(risk) + 4, f"{risk:g}", "end")
    label_y = 0.0
    for name, dashes in (("high", "8 3"), ("open", "4 3"), ("close", "1 3")):
        y = frame.y(getattr(thresholds, name))
        label_y = max(y + 4, label_y + 11)
        yield (
            f'<path d="M{frame.left},{y}H{frame.right}" stroke="{MUTED}" '
            f'stroke-dasharray="{dashes}"/>'
        )
        yield _text(frame.right + 5, label_y, name, "start")
    ticks = min(frame.days, max(2, int(frame.right - frame.left) // 130))
    for tick in range(ticks):
        day = frame.first + timedelta(round(tick * (frame.days - 1) / max(ticks - 1, 1)))
        anchor = "start" if tick == 0 else "end" if day == last else "middle"
        yield _text(frame.x(day), frame.bottom + 16, _day(day), anchor)


def _risk_days(frame: _Frame, risk_days: Mapping[date, float]) -> Iterator[str]:
    for day, weight in risk_days.items():
        width = min(max(frame.x(day, 0.9) - frame.x(day, 0.1), 2), 12)
        height = 8 + 22 * min(weight, 1)
        yield (
            f'<rect x="{frame.x(day) - width / 2:.1f}" y="{frame.bottom - height:.1f}" '
            f'width="{width:.1f}" height="{height:.1f}" fill="{WARM}">'
            f"<title>Risk day {_day(day)}, weight {weight:.2f}</title></rect>"
        )


def _marks(frame: _Frame, marks: Sequence[Mark]) -> Iterator[str]:
    taken = [-99.0, -99.0]  # how far right each of the two rows of labels is filled
    for mark in sorted(marks, key=lambda mark: mark.day):
        words, shape, colour = _MARKS[mark.kind]
        x = frame.x(mark.day)
        yield f'<path d="M{x},{frame.top}V{frame.bottom}" stroke="{colour}" opacity=".45"/>'
        yield (
            f'<path transform="translate({x},{frame.top - 9})" d="{shape}" fill="{colour}">'
            f"<title>{words}, {_day(mark.day)}</title></path>"
        )
        row = next((row for row, filled in enumerate(taken) if x - 24 > filled), None)
        if row is not None:
            taken[row] = x + 24
            yield _text(x, frame.top - 21 - 11 * row, words, fill=INK)


def _text(x: float, y: float, words: str, anchor: str = "middle", fill: str = MUTED) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{fill}">{words}</text>'


def _day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"
