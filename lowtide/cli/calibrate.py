"""`lowtide calibrate`: thresholds from the number of alerts that staff can take."""

from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Annotated

import typer

from detectors.records.errors import LowtideError
from lowtide.cli.actor import ByOption, actor
from lowtide.cli.opening import transaction
from lowtide.cli.terminal import JsonOption, say, show_json, show_table

if TYPE_CHECKING:
    from alerts.calibration import Forecast, Sample
    from detectors.records.scores import Thresholds

app = typer.Typer()

_COMPARED = (0.5, 0.6, 0.7, 0.8, 0.9)
_FEW_ALERTS = 20


@app.command(epilog="Example: lowtide calibrate --capacity 10 --apply")
def calibrate(
    capacity: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="N", help="Alerts a week that staff can take, urgent included."
        ),
    ] = None,
    open_: Annotated[
        float | None, typer.Option("--open", metavar="RISK", help="Choose this threshold by hand.")
    ] = None,
    high: Annotated[float | None, typer.Option(metavar="RISK", help="The same.")] = None,
    close: Annotated[float | None, typer.Option(metavar="RISK", help="The same.")] = None,
    hold_days: Annotated[
        int | None, typer.Option(min=1, max=28, help="Days in a row before a level counts.")
    ] = None,
    resolve_days: Annotated[
        int | None, typer.Option(min=1, max=365, help="Well days that end an episode.")
    ] = None,
    weeks: Annotated[int, typer.Option(min=2, max=104, help="How much history to use.")] = 12,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="For the model in shadow, before you activate it.")
    ] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Start using the proposal.")] = False,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forecast weekly alerts from stored scores, and set thresholds to fit your staff."""
    from alerts import calibration
    from store import history, models

    levels = {"open": open_, "high": high, "close": close}
    by_hand = levels | {"hold_days": hold_days, "resolve_days": resolve_days}
    given = {name: value for name, value in by_hand.items() if value is not None}
    if capacity is not None and (given.keys() & levels or capacity != capacity):
        raise LowtideError("Give a number for --capacity, or thresholds by hand, but not both.")
    if apply and capacity is None and not given:
        raise LowtideError("Say what to apply: --capacity, or thresholds by hand.")
    with transaction() as (connection, now):
        service = models.in_service(connection)
        if shadow and service.shadow is None:
            raise LowtideError("No model runs in shadow. See `lowtide models --help`.")
        model_id = service.shadow if shadow else service.active or history.scoring_model(connection)
        if model_id is None:
            raise LowtideError("No day has been scored yet. Feed some history: `lowtide ingest`.")
        current = models.thresholds(connection, model_id)
        proposed = _by_hand(current, given)
        lowest = min(calibration.floor(current), proposed.open)
        sample = calibration.sample(connection, model_id, now, weeks=weeks, lowest=lowest)
        forecasts = {}
        if sample:
            forecasts["current"] = sample.forecast(current)
            if capacity is not None:
                proposed = sample.fit(proposed, capacity).thresholds
            if capacity is not None or given:
                forecasts["proposed"] = sample.forecast(proposed)
            else:
                for level in _COMPARED:
                    other = calibration.opening_at(current, level)
                    forecasts[f"open at {level}"] = sample.forecast(other)
        elif not (apply and capacity is None):
            raise LowtideError(
                f"A forecast needs {calibration.MIN_DAYS} scored days in the last {weeks} weeks. "
                "Wait, feed more history, or raise --weeks."
            )
        if apply:
            calibration.apply(connection, model_id, proposed, actor=actor(by), now=now)
    if as_json:
        show_json(
            {"model": model_id, "forecasts": forecasts, "applied": proposed if apply else None}
        )
    elif sample:
        _show(sample, forecasts)
    if apply:
        say("The new thresholds hold from the next day that closes.")
    elif "proposed" in forecasts:
        say("Nothing was changed. Add --apply to use the proposal.")


def _by_hand(current: "Thresholds", given: dict[str, float]) -> "Thresholds":
    from alerts.calibration import opening_at

    try:
        moved = opening_at(current, given["open"]) if "open" in given else current
        return replace(moved, **given)  # type: ignore[arg-type]
    except ValueError as error:
        raise LowtideError(f"The {error}.") from None


def _show(sample: "Sample", forecasts: "dict[str, Forecast]") -> None:
    say(f"Alerts a week for {sample.accounts:,} people, from {sample.first} to {sample.last}:")
    show_table(
        ("", "open/high/close", "elevated", "high", "urgent", "total", "busiest week"),
        (
            (
                name,
                "/".join(f"{level:.3g}" for level in astuple(each.thresholds)[:3]),
                *(f"{rate:.1f}" for rate in (each.elevated, each.high, each.urgent, each.total)),
                each.busiest_week,
            )
            for name, each in forecasts.items()
        ),
    )
    shown = forecasts.get("proposed", forecasts["current"])
    if shown.seen < _FEW_ALERTS:
        say(f"The history holds few such alerts ({shown.seen}), so this is a rough guide.")
    if shown.thresholds.open > forecasts["current"].thresholds.open:
        say("A higher threshold misses more people who need support, and finds others later.")
    elif shown.thresholds.open < forecasts["current"].thresholds.open:
        say("A lower threshold finds people sooner, and more of its alerts are false.")
