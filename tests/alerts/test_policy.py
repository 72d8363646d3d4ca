import pytest
from hypothesis import given
from hypothesis import strategies as st

from alerts.policy import Episode, Severity, Turn, hold, step
from detectors.records.scores import State, Thresholds

LEVELS = Thresholds(open=0.6, high=0.9, close=0.3, hold_days=2, resolve_days=3)
# A letter a day. Lower case is a scored day with no new post.
DAYS = {
    "L": (State.SCORED, 0.1, True),
    "l": (State.SCORED, 0.1, False),
    "M": (State.SCORED, 0.45, True),
    "O": (State.SCORED, 0.6, True),
    "H": (State.SCORED, 0.9, True),
    "q": (State.QUIET, 0.0, False),
    "t": (State.TOO_LITTLE_DATA, 0.0, True),
    "u": (State.UNSUPPORTED_LANGUAGE, 0.99, False),
}
LETTERS = {None: ".", Turn.OPENED: "o", Turn.ESCALATED: "e", Turn.QUIET: "q", Turn.RESOLVED: "r"}


def run(days, episode=Episode(), first=1):  # noqa: B008
    turns = ""
    for day, letter in enumerate(days, first):
        episode, turn = step(episode, day, *DAYS[letter], LEVELS)
        turns += LETTERS[turn]
    return episode, turns


@pytest.mark.parametrize(
    ("days", "turns"),
    [
        ("LOLOMO", "......"),  # never held for two days
        ("LOOOOO", "..o..."),  # one alert an episode
        ("OtOqO", "....."),  # an unscored day breaks the run
        ("uuuu", "...."),
        ("OOHOHHHH", ".o...e.."),
        ("HHHH", ".o.."),  # already high when it opens
        ("OOMMMMM", ".o....."),  # between the thresholds it stays open
        ("OOLLL", ".o..r"),
        ("OOLLMLLL", ".o.....r"),
        ("OOlllllLLL", ".o.......r"),  # only days with new posts count
        ("OOlqqqqtt", ".o.q....."),  # silence is told once and resolves nothing
        ("OOqMq", ".oq.q"),
        ("qqq", "..."),
        ("OOLLLOO", ".o..r.o"),
    ],
)
def test_timeline(days, turns):
    assert run(days)[1] == turns


def test_an_episode_opens_at_the_severity_that_held():
    assert run("HH")[0].severity is Severity.HIGH
    assert run("OH")[0].severity is Severity.ELEVATED


def test_removed_evidence_holds_an_episode_until_it_would_have_left_the_window():
    episode, _ = run("OOLL")
    assert run("LLLLLL", hold(episode, through=7), first=5)[1] == ".....r"
    assert hold(Episode(), through=7) == Episode()


@given(st.text("".join(DAYS), max_size=80))
def test_every_episode_opens_once_escalates_at_most_once_and_resolves_last(days):
    *finished, current = run(days)[1].replace(".", "").split("r")
    for episode in [*finished, *filter(None, [current])]:
        assert episode.startswith("o")
        assert episode.count("o") == 1
        assert episode.count("e") <= 1


@given(st.text("lqtu", max_size=80))
def test_nothing_but_new_readable_posts_resolves(days):
    assert run("OO" + days)[0].is_open
