"""Reading a user's own LIWC dictionary or affective norms."""

import csv
import math
from pathlib import Path

from detectors.records.errors import LowtideError

MAX_FILE_BYTES = 64 * 2**20

# LIWC's category names, in its editions of 2007, 2015 and 2022.
_LIWC = {
    "positive_affect": "posemo emo_pos",
    "negative_affect": "negemo emo_neg",
    "first_person": "i we",
    "second_person": "you",
    "third_person": "shehe they",
    "impersonal_pronouns": "ipron",
    "articles": "article",
    "verbs": "verb",
    "auxiliary_verbs": "auxverb",
    "adverbs": "adverb",
    "prepositions": "preps prep",
    "conjunctions": "conj",
    "function_words": "funct function",
    "negation": "negate",
    "quantifiers": "quant quantity",
    "assent": "assent",
    "certainty": "certain certitude",
    "tentative": "tentat",
    "inhibition": "inhib",
    "inclusive": "incl",
    "exclusive": "excl",
    "nonfluencies": "nonfl nonflu",
    "fillers": "filler",
    "swear_words": "swear",
    "depression_terms": "",
    "antidepressants": "",
}
_LIST_OF = {name: ours for ours, names in _LIWC.items() for name in (ours, *names.split())}

# Column headings of ANEW, of Warriner et al. (2013) and of the NRC VAD lexicon.
_NORM_COLUMNS = (
    ("word", "term", "description"),
    ("arousal", "activation", "arousal mean", "aromn", "a.mean.sum"),
    ("dominance", "dominance mean", "dommn", "d.mean.sum"),
)


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LowtideError(f"The lexicon {path} is over {MAX_FILE_BYTES >> 20} MB.")
        return path.read_text(encoding="utf-8-sig").lower().splitlines()
    except OSError as error:
        raise LowtideError(f"Cannot read the lexicon {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise LowtideError(f"The lexicon {path} is not UTF-8. Save it as UTF-8.") from None


def read_liwc(path: Path) -> dict[str, list[str]]:
    """The patterns of each of our word lists that the dictionary has a category for.

    Phrases and the rules that depend on a neighbouring word are left out.
    """
    lines = [line.strip() for line in _lines(path)]
    marks = [number for number, line in enumerate(lines) if line == "%"]
    if len(marks) < 2:
        raise LowtideError(
            f"{path} is not a LIWC dictionary: its categories must stand between two lines of '%'."
        )
    header = (line.split() for line in lines[marks[0] + 1 : marks[1]])
    list_of = {row[0]: _LIST_OF[row[1]] for row in header if len(row) > 1 and row[1] in _LIST_OF}
    if not list_of:
        raise LowtideError(f"{path} has none of the categories in use, such as posemo or article.")
    lists: dict[str, list[str]] = {name: [] for name in list_of.values()}
    for line in lines[marks[1] + 1 :]:
        pattern, *numbers = line.split() or [""]
        if numbers and not numbers[0][0].isalpha():
            for name in {list_of[number] for number in numbers if number in list_of}:
                lists[name].append(pattern)
    return lists


def read_norms(path: Path) -> dict[str, tuple[float, float]]:
    """Each word's activation and dominance in 0..1, from a scale of 1..9, -1..1 or 0..1."""
    lines = _lines(path) or [""]
    rows = csv.reader(lines, delimiter="\t" if "\t" in lines[0] else ",")
    norms = {}
    try:
        header = [heading.strip() for heading in next(rows)]
        found = [[header.index(n) for n in names if n in header] for names in _NORM_COLUMNS]
        if not all(found):
            raise LowtideError(f"The norms in {path} need columns word, arousal and dominance.")
        word, arousal, dominance = (columns[0] for columns in found)
        for row in filter(None, rows):
            norms[row[word].strip()] = (float(row[arousal]), float(row[dominance]))
    except (ValueError, IndexError, csv.Error):
        raise LowtideError(f"Line {rows.line_num} of {path} lacks a word or a number.") from None
    values = [value for pair in norms.values() for value in pair]
    if values and all(map(math.isfinite, values)):
        for low, high in ((0, 1), (-1, 1), (1, 9)):
            if low <= min(values) and max(values) <= high:
                width = high - low
                return {w: ((a - low) / width, (d - low) / width) for w, (a, d) in norms.items()}
    raise LowtideError(f"{path} must hold ratings on a scale of 1..9, -1..1 or 0..1.")
