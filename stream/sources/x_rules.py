"""Keeps the filtered stream's rules in step with the people followed.

Rules outlive the process, and the app may have others: only those with our tag are touched.
"""

import re
from collections.abc import Collection, Iterable

import tweepy

from stream.platforms.shapes import dig, listed
from stream.sources.platform import MAX_PAGES, Failure
from stream.sources.web import Web
from stream.sources.x import XOptions, through

TAG = "lowtide"
_LONGEST_TERM = len(" OR from:") + 20


def plan(values: Iterable[str], wanted: Collection[str], characters: int) -> set[str]:
    """The rules that name each wanted id once. Full rules stay, so one change rewrites few.

    >>> plan(["from:1 OR from:2"], {"2", "3"}, 1024)
    {'from:2 OR from:3'}
    """
    left, rules = set(wanted), set()
    for value in values:
        ids = set(re.findall(r"from:(\d+)", value))
        if ids <= left and characters - _LONGEST_TERM < len(value) <= characters:
            rules.add(value)
            left -= ids
    rule = ""
    for id in sorted(left):
        if len(longer := f"{rule} OR from:{id}".removeprefix(" OR ")) > characters:
            rules.add(rule)
            longer = f"from:{id}"
        rule = longer
    return rules | {rule} if rule else rules


class Rules:
    def __init__(self, web: Web, options: XOptions) -> None:
        self._client = through(web, options, tweepy.StreamingClient)
        self._characters = options.rule_characters

    def set(self, wanted: Collection[str]) -> None:
        """New rules come first, so that no one who stays is dropped for a moment."""
        ours = self._ours()
        values = plan(ours, wanted, self._characters)
        answers = []
        if new := sorted(values - ours.keys()):
            answers.append(self._client.add_rules([tweepy.StreamRule(each, TAG) for each in new]))
        if old := [id for value, id in ours.items() if value not in values]:
            answers.append(self._client.delete_rules(old))
        if any(dig(answer, "errors") for answer in answers):
            raise Failure(
                "X refused a rule. Check x_rule_characters, and the app's number of rules.",
                status=400,
            )

    def _ours(self) -> dict[str, str]:
        found, paging = {}, dict[str, object]()
        for _ in range(MAX_PAGES):
            # `get_rules` takes no token for the next page.
            page = self._client.request("GET", "/2/tweets/search/stream/rules", paging).json()
            for rule in listed(dig(page, "data")):
                if dig(rule, "tag") == TAG:
                    found[str(dig(rule, "value"))] = str(dig(rule, "id"))
            if not (token := dig(page, "meta", "next_token")):
                break
            paging["pagination_token"] = token
        return found
