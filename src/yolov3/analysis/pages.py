"""Writing a template as one self-contained HTML file."""

from pathlib import Path
from typing import Any

import jinja2

from yolov3.storage.files import replacing

# Autoescape keeps every class and file name text. Only a chart's drawing is marked safe, and it holds no names.
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("yolov3.analysis"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["score"] = lambda value: "n/a" if value is None else f"{value:.3f}"
_TEMPLATES.filters["count"] = "{:,}".format


def write_page(path: Path, template: str, **context: Any) -> Path:
    page = _TEMPLATES.get_template(template).render(context)
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")  # file names need not be valid Unicode
    return path
