"""From a raw archive to the rows of an accounts table."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from alerts.amounts import tally
from detectors.records.errors import LowtideError
from detectors.records.events import Event
from lowtide.research.labelling.matching import Rules, select
from lowtide.research.labelling.tracks import tracks
from stream.tables import AccountRow

_PROGRESS_EVERY = 4096


@dataclass(frozen=True)
class Labelled:
    rows: list[dict[str, object]]
    cases: int
    controls: int
    left_out: Counter[str]


def label(
    events: Iterable[Event],
    known: Sequence[AccountRow],
    rules: Rules,
    scratch: Path,
    test_share: float = 0,
    on_progress: Callable[[int], None] = lambda _: None,
) -> Labelled:
    """A control takes its case's onset, so that neither the date nor a cut gives a label away.

    The zones and consent dates of `known` accounts are applied, and carried over. If any has
    consent dates, no other account is read, as in a replay.
    """
    table = {row.account: row for row in known}
    listed_only = any(row.has_consent_dates for row in known)
    unlisted: set[str] = set()

    def allowed() -> Iterator[Event]:
        for done, event in enumerate(events):
            if not done % _PROGRESS_EVERY:
                on_progress(done)
            if listed_only and event.account not in table:
                unlisted.add(event.account)
            else:
                yield event

    sets, left_out = select(tracks(allowed(), table, rules.event, scratch), rules, scratch)
    left_out += Counter(no_consent=len(unlisted))
    if not sets:
        raise LowtideError(
            f"No case with a matching control was found. Left out: {tally(left_out)}. "
            "Give a larger archive, or lower --reports or --posts."
        )
    tested = np.random.default_rng(rules.seed).permutation(len(sets)) < test_share * len(sets)
    rows: list[dict[str, object]] = []
    for number, one in enumerate(sets):
        for member in one.case, *one.controls:
            given = table.get(member.account, AccountRow(0, member.account))
            row: dict[str, object] = {
                "account": member.account,
                "timezone": given.timezone,
                "label": int(member is one.case),
                "onset": date.fromordinal(one.onset),
                "matched_set": number + 1,
                "reports": member.reports,
            }
            if member.index:
                row["index_date"] = date.fromordinal(member.index)
            if table:
                row |= {"consent_from": given.consent_from, "consent_until": given.consent_until}
            if test_share:
                row["split"] = "test" if tested[number] else "train"
            rows.append(row)
    return Labelled(rows, len(sets), len(rows) - len(sets), left_out)
