"""What all requests share: the settings, the database, the templates and the monitor's health."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from urllib.parse import urlencode, urlsplit

import anyio
import jinja2

from alerts import cases, desk, wording
from alerts.amounts import counted, duration
from lowtide.console import passwords, words
from lowtide.reports import charts
from lowtide.service import health
from lowtide.settings import Settings
from store.database import Database

_HEALTH_LIFE = timedelta(seconds=5)
_HASHES_AT_ONCE = 2


@dataclass
class Site:
    settings: Settings
    database: Database
    url: str
    clock: Callable[[], datetime]
    demo: bool = False
    """The people are invented, and no monitor is meant to be running."""
    _checked: tuple[datetime, health.Health] | None = field(default=None, init=False)

    @property
    def base(self) -> str:
        """The path under which a proxy serves the console, or nothing."""
        return urlsplit(self.url).path

    @property
    def is_https(self) -> bool:
        return self.url.startswith("https:")

    @cached_property
    def hashing(self) -> anyio.CapacityLimiter:
        """A hash takes 64 MB. Sign-ins queue for these threads, and leave the pages theirs."""
        return anyio.CapacityLimiter(_HASHES_AT_ONCE)

    def health(self) -> health.Health:
        now = self.clock()
        if self.demo:
            return health.Health()
        if not self._checked or abs(now - self._checked[0]) > _HEALTH_LIFE:
            self._checked = now, health.check(self.settings, self.database, now)
        return self._checked[1]

    def address(self, path: str, /, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return self.base + path + (f"?{given}" if given else "")

    def render(self, template: str, values: Mapping[str, object]) -> str:
        return self._templates.get_template(template).render(values)

    @cached_property
    def _templates(self) -> jinja2.Environment:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("lowtide.console"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            auto_reload=False,
        )
        environment.globals |= {"site": self, "to": self.address, "settings": self.settings}
        environment.globals |= {"wording": wording, "words": words, "charts": charts}
        environment.globals |= {"cases": cases, "desk": desk, "passwords": passwords}
        environment.filters |= {
            "day": wording.day_words,
            "moment": lambda at, zone=self.settings.console_timezone: words.moment(at, zone),
            "span": duration,
            "counted": counted,
            "percent": "{:.0%}".format,
            "number": "{:,}".format,
            "risk": "{:.2f}".format,
            "sentence": words.sentence,
            "symptom": wording.SYMPTOM_WORDS.get,
            "total": lambda counts: sum(counts.values()),
        }
        return environment
