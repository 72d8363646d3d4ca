"""Values as the cells of a CSV file."""

import math
import re

_FORMULA = re.compile(r"(?!-\d+$)\s*[=+\-@]|[\t\r]")


def text_cell(text: str) -> str:
    """Keep a spreadsheet from running someone's text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def number_cell(value: float | None, digits: int = 4) -> str:
    """Empty where there is no value."""
    return "" if value is None or math.isnan(value) else repr(round(value, digits) + 0.0)
