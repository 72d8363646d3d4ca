"""Renders the self-contained HTML reports. Every value is escaped."""

from pathlib import Path

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lowtide.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(path: Path, template: str, **values: object) -> None:
    path.write_text(_TEMPLATES.get_template(template).render(values), encoding="utf-8")
