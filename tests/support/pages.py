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
