"""Sections as one HTML file that needs no network."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from string import Template

from detoxeval.report.web.parts import Part, Section

_SCRIPTS = ("elements.js", "charts.js", "dossiers.js", "violations.js", "page.js")


def page(title: str, subtitle: str, sections: Sequence[Section]) -> bytes:
    """One self-contained HTML page of those sections that have parts.

    Users' text travels as JSON and is only ever set as text, so none of it can be markup.
    """
    shown = [section for section in sections if section.parts]
    data = json.dumps(
        shown, default=_fields, ensure_ascii=False, allow_nan=False, separators=(",", ":")
    )
    script = "".join(map(_asset, _SCRIPTS))
    filled = Template(_asset("page.html")).substitute(
        title=html.escape(title),
        subtitle=html.escape(subtitle),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.replace("<", "\\u003c"),
    )
    return filled.encode()


@cache
def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _fields(part: object) -> dict[str, object]:
    fields = {key: value for key, value in vars(part).items() if value is not None}
    return fields | {"part": type(part).__name__} if isinstance(part, Part) else fields
