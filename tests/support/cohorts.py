"""Invented labelled cohorts."""

import csv
import random
from datetime import timedelta

import msgspec

from detectors.records.events import Post
from tests.support.people import EVERYDAY, SYMPTOMS, at


def invented(size=24, *, days=16, prefix="p", seed=0):
    """Posts and table rows. Every other account is a case, which tells of symptoms at night.

    Cases and controls post as much as each other, in the same period, so nothing else leaks.
    """
    chance = random.Random(seed)
    posts, rows = [], []
    for number in range(size):
        account, case, start = f"{prefix}{number:02}", number % 2, 3 * (number // 2)
        for day in range(start, start + days):
            for slot in range(2):
                unwell = case and slot and chance.random() < 0.7
                moment = at(day, (22 if unwell else 9 + 5 * slot) + chance.random())
                text = chance.choice(SYMPTOMS if unwell else EVERYDAY)
                posts.append(Post(account, f"{day}-{slot}", moment, text, lang="en"))
        onset = moment.date() + timedelta(1) if case else ""
        rows.append({"account": account, "timezone": "UTC", "label": case, "onset": onset})
    return posts, rows


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_cohort(folder, events, rows):
    """The paths of the archive and of the accounts table."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "posts.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(events))
    return folder / "posts.jsonl", write_rows(folder / "accounts.csv", rows)
