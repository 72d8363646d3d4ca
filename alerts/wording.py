"""Plain words for what an alert and its evidence say, for every place that staff read them."""

from datetime import date, datetime

from alerts.amounts import counted
from detectors.records.scores import Change, Theme
from store.accounts import zone_of
from store.coverage import Outcome
from store.standing import Standing

NOT_A_DIAGNOSIS = "This is a prompt for a conversation, not a diagnosis."

SYMPTOM_WORDS = {
    "interest": "loss of interest",
    "mood": "low mood",
    "sleep": "sleep trouble",
    "energy": "tiredness",
    "appetite": "appetite change",
    "worth": "worthlessness",
    "concentration": "poor concentration",
    "psychomotor": "slowed or restless",
    "self_harm": "self-harm",
}
STANDING_WORDS = {
    Standing.SCORED: "scored",
    Standing.WARMING_UP: "warming up",
    Standing.QUIET: "quiet",
    Standing.OTHER_LANGUAGE: "other language",
    Standing.STALE: "out of date",
    Standing.UNLINKED: "unlinked",
    Standing.NOT_STARTED: "not started",
    Standing.PAUSED: "paused",
    Standing.CONSENT_ENDED: "consent ended",
}
STANDING_REASONS = {
    Standing.SCORED: "There are enough recent posts to score.",
    Standing.WARMING_UP: "There are too few recent posts of their own to score.",
    Standing.QUIET: "They have not posted for a week or more. Silence is not a sign of recovery.",
    Standing.OTHER_LANGUAGE: "They write mostly in a language that the model cannot read.",
    Standing.STALE: "The monitor or one of their sources has fallen behind.",
    Standing.UNLINKED: "No post has come, and they have no confirmed handle.",
    Standing.NOT_STARTED: "Their consent has not started yet.",
    Standing.PAUSED: "Monitoring is paused.",
    Standing.CONSENT_ENDED: "Their consent has ended, and nothing more is read.",
}
OUTCOME_WORDS = {
    Outcome.NEEDED_SUPPORT: "needed support",
    Outcome.ALREADY_SUPPORTED: "already had support",
    Outcome.FALSE_ALARM: "false alarm",
    Outcome.UNREACHABLE: "could not be reached",
    Outcome.DUPLICATE: "handled under another alert",
}

_SHARES_OF_POSTS = {
    "replies": "replies",
    "reposts": "reposts",
    "links": "posts with links",
    "questions": "questions",
    "symptom_share": "posts about symptoms",
}
_NUMBERS = {
    "volume": "posts a day",
    "followers": "followers",
    "following": "accounts followed",
    "reciprocity": "replies returned",
    "prestige_ratio": "replies received against sent",
    "graph_density": "ties among their contacts",
    "clustering_coefficient": "closeness of their circle",
    "two_hop_size": "size of their wider circle",
    "embeddedness": "shared contacts",
    "ego_components": "separate circles",
    "activation": "energy in their writing",
    "dominance": "sense of control in their writing",
    "volume_entropy": "evenness of posting across days",
}
_SHARES_OF_WORDS = {
    "positive_affect": "positive words",
    "negative_affect": "negative words",
    "depression_terms": "words about depression",
    "antidepressants": "names of antidepressants",
    "first_person": "words for themselves",
    "second_person": "words for the reader",
    "third_person": "words for other people",
    "assent": "words of agreement",
    "certainty": "words of certainty",
    "tentative": "tentative words",
    "inhibition": "words of restraint",
    "inclusive": "inclusive words",
    "exclusive": "exclusive words",
    "negation": "words like no and never",
    "nonfluencies": "hesitations like um and er",
    "fillers": "fillers like you know",
    "quantifiers": "words of amount",
    "impersonal_pronouns": "words like it and that",
    "articles": "writing style (articles)",
    "verbs": "writing style (verbs)",
    "auxiliary_verbs": "writing style (helping verbs)",
    "adverbs": "writing style (adverbs)",
    "prepositions": "writing style (prepositions)",
    "conjunctions": "writing style (joining words)",
    "function_words": "writing style (small words)",
}
_MEASURES = {"insomnia_index": "posts at night"} | _SHARES_OF_POSTS | _NUMBERS | _SHARES_OF_WORDS


def theme_words(theme: Theme) -> str:
    """
    >>> theme_words(Theme("sleep", 3))
    'sleep trouble (3 days)'
    """
    return f"{SYMPTOM_WORDS[theme.symptom]} ({counted(theme.days, 'day')})"


def change_words(change: Change) -> str:
    """
    >>> change_words(Change("insomnia_index", usual=-0.8, recent=0.2, deviations=4.0))
    'posts at night: up from 10% to 60%'
    """
    measure = change.measure.removesuffix("_momentum")
    name, up = _MEASURES.get(measure, measure.replace("_", " ")), change.recent > change.usual
    if measure != change.measure:
        return f"{name}: {'rising' if up else 'falling'} week by week"
    usual, recent = (_amount(measure, value) for value in (change.usual, change.recent))
    return f"{name}: {'up' if up else 'down'} from {usual} to {recent}"


def _amount(measure: str, value: float) -> str:
    if measure == "insomnia_index":
        return f"{(value + 1) / 2:.0%}"
    if measure in _SHARES_OF_POSTS:
        return f"{value:.0%}"
    if measure in _NUMBERS:
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"
    return f"{value:.1%}"


def day_words(day: date, year: bool = False) -> str:
    """
    >>> day_words(date(2026, 3, 2)), day_words(date(2026, 3, 2), year=True)
    ('Mon 2 Mar', '2 Mar 2026')
    """
    return f"{day.day} {day:%b %Y}" if year else f"{day:%a} {day.day} {day:%b}"


def local_time(moment: datetime | None, timezone: str | None = None) -> str | None:
    """To the minute, with the zone's abbreviation."""
    return moment.astimezone(zone_of(timezone)).strftime("%Y-%m-%d %H:%M %Z") if moment else None
