"""The thirty invented people: who they are, how they post and what happens to them."""

from dataclasses import dataclass
from typing import Literal

DAYS = 120

Expectation = Literal["episode", "resolved", "urgent", "quiet"]


@dataclass(frozen=True)
class Person:
    """One invented person, and what a sound monitor should make of them.

    `label` is 1 for those who become unwell, from `onset_day` on; the first day is day 0.
    `expects` is empty where nothing should be raised; "quiet" is silence during an episode.
    """

    account: str
    timezone: str | None
    group: str
    story: str
    label: int = 0
    onset_day: int | None = None
    expects: frozenset[Expectation] = frozenset()


@dataclass(frozen=True)
class Phase:
    """A stretch of days, `start` up to but not including `end`, that departs from habit."""

    start: int
    end: int = DAYS
    pool: str | None = None
    share: float = 0.0  # of posts, drawn from `pool`
    repost: bool = False  # whether those posts are someone else's words
    hours: tuple[int, int] | None = None
    pace: float = 1.0  # scales the posting rate
    sociability: float = 1.0  # scales replies, sent and received


@dataclass(frozen=True)
class Script:
    """How a person posts. Hours are local, and an end past 24 runs into the small hours."""

    person: Person
    topics: tuple[str, ...]
    rate: float  # posts a day
    hours: tuple[int, int] = (8, 22)
    phases: tuple[Phase, ...] = ()
    lang: str = "en"
    own_voice: bool = False  # writes from `topics` alone, never from the common pools
    edges: bool = False  # whether the source reports other people's replies
    crisis_day: int | None = None


def _well(name: str, timezone: str | None, group: str, story: str) -> Person:
    return Person(f"demo-{name}", timezone, group, story)


def _unwell(
    name: str, timezone: str, group: str, story: str, onset: int, *also: Expectation
) -> Person:
    return Person(f"demo-{name}", timezone, group, story, 1, onset, frozenset({"episode", *also}))


_STEADY = "Stays well and posts about the usual things."
_NIGHT = (22, 29)

# fmt: off
SCRIPTS = (
    Script(
        _unwell("ada", "Europe/London", "clinic",
                "Declines from day 98, posts at night and replies less.", 98),
        ("books", "garden", "cooking"), 3.6, edges=True,
        phases=(Phase(98, pool="symptoms", share=0.32, hours=_NIGHT, sociability=0.3),),
    ),
    Script(
        _unwell("bruno", "America/Chicago", "clinic",
                "Declines from day 32, recovers on day 65 and stays well.", 32, "resolved"),
        ("music", "running", "work"), 3.6, (7, 21), edges=True,
        phases=(Phase(32, 65, "symptoms", 0.32, sociability=0.5), Phase(65, 95, "recovery", 0.12)),
    ),
    Script(
        _unwell("chiara", "Australia/Sydney", "campus",
                "Declines from day 66, then falls silent for the last 16 days.", 66, "quiet"),
        ("study", "screen", "crafts"), 3.5, (9, 23),
        phases=(Phase(66, 104, "symptoms", 0.32, sociability=0.4), Phase(104, pace=0.0)),
    ),
    Script(
        _unwell("dev", "America/New_York", "campus",
                "Declines from day 84 and tells of suicidal thoughts two days before the end.",
                84, "urgent"),
        ("games", "tech", "study"), 3.6, (10, 24), edges=True, crisis_day=DAYS - 3,
        phases=(Phase(84, pool="symptoms", share=0.3, hours=_NIGHT, sociability=0.3),),
    ),
    Script(
        _well("esi", "Europe/London", "community", "A nurse who moves to night shifts on day 60."),
        ("nursing", "cooking", "screen"), 2.4, (7, 21), edges=True,
        phases=(Phase(60, pool="nights", share=0.2, hours=(21, 31), sociability=0.6),),
    ),
    Script(
        _well("farid", "America/Toronto", "community",
              "Becomes a father on day 55, and is up at all hours."),
        ("football", "tech", "cooking"), 2.3,
        phases=(Phase(55, pool="baby", share=0.35, hours=(0, 24), pace=0.8, sociability=0.6),),
    ),
    Script(
        _well("gus", "America/Los_Angeles", "campus", "Jokes all day, and every mishap is fatal."),
        ("games", "screen", "pets"), 3.8, (10, 25), edges=True,
        phases=(Phase(0, pool="hyperbole", share=0.3),),
    ),
    Script(
        _well("hana", "Europe/Dublin", "community",
              "Worries about a depressed friend from day 62."),
        ("running", "books", "work"), 2.4, phases=(Phase(62, pool="friend", share=0.22),),
    ),
    Script(
        _well("imani", "Africa/Nairobi", "community",
              "Campaigns for mental health, and reposts other people's stories."),
        ("work", "music", "outdoors"), 3.4, (7, 21), edges=True,
        phases=(Phase(0, pool="campaign", share=0.2),
                Phase(0, pool="shared_stories", share=0.12, repost=True)),
    ),
    Script(
        _well("jonas", "Europe/Berlin", "community",
              "Spends days 88 to 105 on holiday, six time zones away."),
        ("outdoors", "tech", "cooking"), 2.2,
        phases=(Phase(88, 106, "holiday", 0.55, hours=(2, 16), sociability=0.4),),
    ),
    Script(_well("kirsty", "Europe/London", "community", "Stays well and writes in Scots."),
           ("scots",), 1.1, own_voice=True),
    Script(_well("lamar", "America/New_York", "community",
                 "Stays well and writes in African American English."),
           ("atlanta",), 1.1, (9, 24), own_voice=True),
    Script(_well("marisol", "Europe/Madrid", "community", "Stays well and writes in Spanish."),
           ("spanish",), 1.1, (9, 24), lang="es", own_voice=True),
    Script(_well("noor", "Asia/Dubai", "clinic", "Posts about once in ten days."),
           ("garden", "books"), 0.1),
    Script(_well("otto", None, "community", "Stays well, and has given no time zone."),
           ("games", "music"), 2.0),
    Script(
        _well("priya", "Asia/Kolkata", "campus", "Has a stressful fortnight from day 75."),
        ("study", "music", "cooking"), 2.8, (9, 24), edges=True,
        phases=(Phase(75, 89, "stress", 0.3),),
    ),
    Script(_well("quinn", "America/Denver", "campus", "A lifelong night owl who stays well."),
           ("games", "tech", "screen"), 2.8, (18, 28)),
    Script(
        _well("rosa", "America/Sao_Paulo", "clinic", "Stays well, and logs off for three weeks."),
        ("crafts", "pets", "garden"), 2.2, phases=(Phase(58, 79, pace=0.0),),
    ),
    Script(_well("sione", "Pacific/Auckland", "community", "An early riser who stays well."),
           ("outdoors", "running", "music"), 2.0, (5, 19)),
    Script(_well("tomoko", "Asia/Tokyo", "community", _STEADY), ("crafts", "pets", "books"), 2.1),
    Script(_well("uche", "Africa/Lagos", "campus", _STEADY),
           ("football", "study", "tech"), 3.0, edges=True),
    Script(_well("vera", "Europe/Prague", "clinic", _STEADY), ("garden", "crafts"), 1.4, (6, 20)),
    Script(_well("wen", "Asia/Singapore", "campus", _STEADY), ("study", "cooking", "games"), 2.4),
    Script(_well("xavi", "Europe/Lisbon", "community", _STEADY), ("football", "running"), 1.9),
    Script(_well("yara", "America/Vancouver", "clinic", _STEADY),
           ("outdoors", "pets", "screen"), 2.2, edges=True),
    Script(_well("zeke", "America/Phoenix", "community", _STEADY), ("music", "work"), 1.6, (6, 20)),
    Script(_well("alba", "Europe/Rome", "campus", _STEADY), ("study", "books", "screen"), 2.3),
    Script(_well("bo", "Europe/Stockholm", "clinic", _STEADY), ("tech", "outdoors"), 1.3),
    Script(_well("cleo", "Africa/Johannesburg", "community", _STEADY),
           ("pets", "work", "running"), 2.3, (7, 21)),
    Script(_well("dara", "Australia/Perth", "clinic", _STEADY), ("cooking", "football"), 1.6),
)
# fmt: on
