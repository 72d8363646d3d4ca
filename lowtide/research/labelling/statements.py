"""Whether a post is the writer's own report of depression, or of an index event.

The paper finds a verb's subject with a dependency parser. Here the words that lead up to a phrase
must be "I", "I'm" or the like, and then only words from a closed list. A negation, another person
or a wish is not on that list, so it breaks the chain. That trades recall for precision.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date

from detectors.records.errors import LowtideError
from detectors.words.tokens import prose

MAX_PHRASE = 200

_BETWEEN = r"""(?:am|was|have|had|has|been|being|got|get|gotten|getting|keep|feel|feeling|felt
    |become|became|so+|very|really|too|just|still|also|now|finally|officially|recently|currently
    |already|always|constantly|honestly|actually|literally|seriously|severely|deeply|extremely
    |clinically|incredibly|completely|totally|utterly|pretty|quite|fucking|kinda|kind\ of|a\ bit
    |sadly|unfortunately|apparently|definitely|properly|more|first|again)"""
_I = rf"\b(?:i|i'?m|i'?ve)(?:\ {_BETWEEN}){{0,5}}\ "
_DROPPED_I = r"^(?:(?:just|finally|officially|so|well|still)\ ){0,2}"
_KIND = r"""(?:(?:a|an|severe|major|clinical|chronic|crippling|bad|really|deep|postpartum|postnatal
    |seasonal|mild|moderate|persistent|both
    |(?:anxiety|ptsd|adhd|ocd|insomnia)(?:\ and|\ &)?)\ ){0,4}"""
_CONDITION = r"(?:depression|depressive\ (?:disorder|episode)|dysthymia|mdd|suicidal\ thoughts)"
_STATE = r"(?:depressed|suicidal|hopeless|miserable|worthless)"
_DEPRESSION = re.compile(
    rf"""(?!i\ (?:was|felt)\ ){_I}{_STATE}\b
        (?!\ (?:at|as|before|with|romantic|when|that|because|about|by|cold))
    |{_DROPPED_I}(?:been\ )?feeling\ (?:{_BETWEEN}\ ){{0,2}}{_STATE}\b
    |{_I}(?:(?:diagnosed|struggl\w+|dealing|deal|living|live)\ with|suffer\w*\ (?:from|with)
        |battl\w+|fighting|have|got|in|treated\ for)\ {_KIND}{_CONDITION}\b
    |\b(?:i'?ve\ |diagnosed\ me\ with\ |my\ ){_KIND}{_CONDITION}\b
    |{_DROPPED_I}(?:got\ |been\ )?diagnosed\ with\ {_KIND}{_CONDITION}\b
        (?=$|\ (?:today|yesterday|and))
    |{_I}(?:want\ to|wanna)\ (?:kill\ myself|end\ my\ life)\b""",
    re.VERBOSE,
)
_MENTION = re.compile(r"depress|suicid|dysthymi|\bmdd\b|kill(?:ing)? myself|end(?:ing)? my life")
_ANY_CUE = re.compile(f"{_MENTION.pattern}|hopeless|miserable|worthless")
_NOT_THE_ILLNESS = re.compile(
    r"\ (?:era|glass|research|study|essay|paper|project|awareness|meme|playlist|under\ control"
    r"|(?:is|has|was|'s)\ (?:\w+\ )?(?:gone|cured|over|lifted)|went\ away|free)\b",
    re.VERBOSE,
)

_QUOTED = re.compile(r'"[^"\n]{0,600}"|^(?:>|&gt;).*|\brt @\w+:.*', re.MULTILINE)
_SENTENCE = re.compile(r"[^.!?\n]+[.!?]*")
_CLAUSE_END = re.compile(r"[,;:()…—–]| - | but ")
_UNREAL = re.compile(
    r"""\b(?:if|whether|unless|wish|hope|imagine|pretend\w*|dream[te]\w*|thought|thinks|in\ case
    |maybe|might|not|never|no\ way|cannot|\w+n't|dont|didnt|doesnt|isnt|wouldnt
    |used\ to|cured|wonder\w*
    |(?:he|she|they|you|people|everyone)\ (?:\w+\ )?(?:said|says?|think|ask\w*))\b""",
    re.VERBOSE,
)
_TAKEN_BACK = re.compile(
    r"\b(?:jk|just kidding|no more|any ?more|no longer|not really|years ago|as a (?:kid|child|teen)"
    r"|when i was|in the past|last year|(?:long|a long time) ago)\b"
)
_LEAD_CHARACTERS = 120

_COVID = r"(?:the\ )?(?:covid(?:[-\ ]?19)?|corona(?:\ ?virus)?|rona|omicron|sars-cov-2)"
_COVID_REPORT = rf"""(?:(?:got|have|had|caught|contracted|diagnosed\ with|infected\ with|down\ with
    |sick\ with|test(?:ed|ing)\ positive\ for)\ {_COVID}
    (?![-\ ]?19)(?!\ (?:vac|vax|jab|shot|boost|test|symptom|anx|fatigue|scare
        |question|relief|antib))
    |test(?:ed|ing)\ positive(?!\ for)|{_COVID}\ positive)"""
PRESETS = {"covid": _COVID_REPORT}

_NUMBERS = dict(
    zip("one two three four five six seven eight nine ten".split(), range(1, 11), strict=True)  # noqa: SIM905
) | {"a": 1, "couple": 2, "few": 3}
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_AGO = re.compile(
    rf"\b(\d{{1,2}}|{'|'.join(_NUMBERS)}) (?:of )?(day|week|month|year)s? ago\b"
    r"|\blast (week|month|year)\b"
)
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_MONTHS = (  # noqa: SIM905
    "january february march april may june july august september october november december"
).split()
_WEEKDAY = re.compile(rf"\b(?:on|last|since) ({'|'.join(_WEEKDAYS)})\b")
_MONTH = re.compile(rf"\b(?:in|last|since) ({'|'.join(_MONTHS)})\b(?: (20\d\d))?")


def mentions_depression(text: str) -> bool:
    """In any sense and of anyone. A control never does."""
    return _MENTION.search(text.lower()) is not None


def reports_depression(text: str) -> bool:
    if not _ANY_CUE.search(text.lower()):
        return False
    return any(
        not _NOT_THE_ILLNESS.match(after) and not _TAKEN_BACK.search(sentence)
        for sentence, after in _asserted(_DEPRESSION, text)
    )


class IndexEvent:
    """Each phrase is a preset's name, or what follows "I" in a report, such as "gave birth"."""

    def __init__(self, phrases: Sequence[str]) -> None:
        spelt = [" ".join(_plain(phrase).split()).removeprefix("i ") for phrase in phrases]
        if not all(0 < len(phrase) <= MAX_PHRASE for phrase in spelt):
            raise LowtideError(f"An event is a phrase of 1 to {MAX_PHRASE} characters.")
        either = "|".join(PRESETS.get(phrase) or re.escape(phrase) for phrase in spelt)
        self._cue = re.compile(either, re.VERBOSE)
        self._report = re.compile(
            rf"(?:{_I}|{_DROPPED_I}(?!have\ |had\ ))(?:{either})\b", re.VERBOSE
        )

    def date_in(self, text: str, written: date) -> date | None:
        """When it happened to the writer: the day of the post, unless the sentence names one."""
        if not self._cue.search(" ".join(_plain(text).split())):
            return None
        for sentence, _ in _asserted(self._report, text):
            return date.fromordinal(max(1, written.toordinal() - _days_ago(sentence, written)))
        return None


def _plain(text: str) -> str:
    return text.lower().replace("’", "'").replace("“", '"').replace("”", '"').replace("#", "")


def _asserted(pattern: re.Pattern[str], text: str) -> Iterator[tuple[str, str]]:
    """For each match that is stated as a fact: its sentence, and the rest of its clause."""
    for sentence in _SENTENCE.findall(prose(_QUOTED.sub(". ", _plain(text)))):
        if "?" in sentence:
            continue
        sentence = " ".join(sentence.split()).rstrip(".!")
        for number, clause in enumerate(map(str.strip, _CLAUSE_END.split(sentence))):
            # Only a sentence's first clause can drop its "I": a later one has an earlier subject.
            for found in pattern.finditer(f" {clause}" if number else clause):
                lead = found.string[max(0, found.start() - _LEAD_CHARACTERS) : found.start()]
                if not _UNREAL.search(lead.rpartition(" and ")[2].rpartition(" because ")[2]):
                    yield sentence, found.string[found.end() :]
                    break


def _days_ago(sentence: str, written: date) -> int:
    if found := _AGO.search(sentence):
        number = found[1] or "a"
        return (_NUMBERS.get(number) or int(number)) * _DAYS_IN[found[2] or found[3]]
    if found := _WEEKDAY.search(sentence):
        return (written.weekday() - _WEEKDAYS.index(found[1])) % 7 or 7
    if found := _MONTH.search(sentence):
        month = _MONTHS.index(found[1]) + 1
        year = int(found[2] or written.year - (month > written.month))
        return max(0, (written - date(year, month, 15)).days)
    return int("yesterday" in sentence or "last night" in sentence)
