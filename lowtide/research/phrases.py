"""Phrases that can give a label away."""

import re

SEASON = re.compile(
    r"""(?<![a-z])(?:
        january|february|april|june|july|august|september|october|november|december
        |jan|feb|sept|oct|nov|dec|winter|spring|summer|autumn|snow\w*|holidays?|festive
        |santa|advent|nye|easter|eid|ramadan|diwali|hanukkah|kwanzaa|boxing\W?day|black\W?friday
    )(?![a-z])
    |christmas|xmas|new\W?year|thanksgiving|halloween|valentine
    |(?<![\d.,$£€])(?:20|2k)[0-3]\d(?!\d)""",
    re.IGNORECASE | re.VERBOSE,
)
"""A month, a season, a holiday or a year. March, May and fall are too often other words."""

DISCLOSURE = re.compile(
    r"""\b(?:i|i['’]?m|i['’]?ve|me)\b[^.!?\n]{0,40}\bdiagnosed\b[^.!?\n]{0,40}\bdepress
    |\bmy\ (?:\w+\ )?depression\b
    |\bi\ (?:have|suffer\ from|struggle\ with|live\ with)\ (?:\w+\ )?depression\b""",
    re.IGNORECASE | re.VERBOSE,
)
"""The kind of statement by which cohorts are labelled."""

KEYWORDS = re.compile(
    r"\b(?:depress|antidepress|suicid|hopeless|worthless|lonel|insomnia|therap|anxi|miserable"
    r"|self.?harm|sad\b|sadness|cry\b|crying)",
    re.IGNORECASE,
)
"""What a simple keyword filter would look for."""
