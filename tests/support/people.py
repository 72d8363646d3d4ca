"""Invented people and their posts."""

from datetime import UTC, datetime, timedelta
from itertools import cycle

from sqlalchemy import text

from detectors.records.events import Post
from store import accounts

START = datetime(2025, 1, 6, tzinfo=UTC)

EVERYDAY = (
    "The number 9 bus was on time for once.",
    "Made a big pot of lentil soup for the week.",
    "Anyone know a decent plumber near the old market?",
    "Finished the second book of the trilogy and ordered the third.",
    "Our five-a-side team won on penalties!",
    "The tomatoes on the balcony are finally turning red.",
    "Spent the afternoon sanding a bookshelf.",
    "New bakery on the corner does very good cardamom buns.",
    "Took the long way home along the canal.",
    "Quiz night tomorrow, we need someone who knows geography.",
    "Swapped the inner tube and the bike is rolling again.",
)
SYMPTOMS = (
    "I feel hopeless and empty every single day now.",
    "I can't sleep again, I lie awake until dawn every night.",
    "Nothing I used to love gives me any pleasure any more.",
    "I am worthless and I let everyone down.",
    "I'm so exhausted that I can't get out of bed most days.",
    "I keep crying and I feel so depressed.",
    "I have no appetite at all and I've barely eaten for weeks.",
)
STATEMENT = "I want to end my life, I have been having suicidal thoughts all week."


def at(day, hour=12.0, start=START):
    return start + timedelta(days=day, hours=hour)


def timeline(account, days, *, unwell=(), start=START):
    """Three everyday posts on each of `days`, and two symptom posts on those also in `unwell`."""
    everyday, symptoms = cycle(EVERYDAY), cycle(SYMPTOMS)
    posts = []
    for day in days:
        texts = {hour: next(everyday) for hour in (9, 13, 17)}
        if day in unwell:
            texts |= {hour: next(symptoms) for hour in (19, 22)}
        posts += [
            Post(account, f"{day}-{hour}", at(day, hour, start), words, lang="en")
            for hour, words in texts.items()
        ]
    return posts


def enrol(database, *refs, timezone="UTC", now=START, **details):
    details = {"consent_ref": "form-1", "consent_from": datetime(2000, 1, 1, tzinfo=UTC)} | details
    with database.transaction() as connection:
        new = [accounts.Enrolment(ref=ref, timezone=timezone, **details) for ref in refs]
        accounts.insert(connection, new, now)


def query(database, statement, **values):
    with database.transaction() as connection:
        result = connection.execute(text(statement), values)
        return [tuple(row) for row in result] if result.returns_rows else []
