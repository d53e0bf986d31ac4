"""All that a page holds, for whoever looks into its source."""

import base64
import gzip
import json
import re

MARKUP = '</script><img src="missing.png" onerror="document.title=1"><b>bold</b><!--'
MARKUP_NAME = f"{MARKUP} team"
ARABIC = "@user هذا الكلام سخيف جدا"


def packed(path):
    """A page's compressed blocks, as the values that its scripts get."""
    blocks = re.findall(r'id="([\w-]+)"[^>]*>(H4sI[A-Za-z0-9+/=]+)', path.read_text())
    return {name: json.loads(gzip.decompress(base64.b64decode(block))) for name, block in blocks}


def unpacked(path):
    """A file's text, followed by that of every compressed block in it."""
    text = path.read_text()
    blocks = re.findall(r"H4sI[A-Za-z0-9+/=]+", text)  # Any gzip begins so in Base64.
    return "\n".join(
        [text, *(gzip.decompress(base64.b64decode(block)).decode() for block in blocks)]
    )


def content(path):
    """A page's views and sections, as its scripts get them."""
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(), re.DOTALL)[1])


def parts_of(holder):
    """Every part of a page's content or of one of its parts, however deep it lies."""
    for part in [*holder.get("sections", ()), *holder.get("parts", ())]:
        yield part
        yield from parts_of(part)
    for dossier in holder["teams"] if holder.get("part") == "Dossiers" else ():
        yield from parts_of(dossier)


def summary(path):
    """The paragraphs of a page's first screen."""
    paragraphs = (part["pieces"] for part in content(path)["sections"][0]["parts"])
    return [
        "".join(
            each if isinstance(each, str) else each.get("name") or each["text"] for each in pieces
        )
        for pieces in paragraphs
    ]


def choose(page, **choices):
    for label, text in choices.items():
        page.get_by_role("combobox", name=re.compile(f"^{label}")).select_option(label=text)
