"""Hashes of content and versions of software. These decide what is current, and never time."""

import hashlib
import json
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

_HEX_DIGITS = 32
DIGEST_GLOB = "[0-9a-f]" * _HEX_DIGITS
"""Matches any digest in a file's name."""

_CODE_SUFFIXES = (".py", ".js", ".css", ".html")


def digest(data: bytes) -> str:
    """The first 128 bits of SHA-256, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()[:_HEX_DIGITS]


def file_digest(path: Path) -> str:
    """`digest` of a file that need not fit in memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_HEX_DIGITS]


@cache
def source_digest(*places: Path) -> str:
    """The digest of the code in some files or folders, as it was when this process first asked."""
    files = (path for place in places for path in (place, *sorted(place.rglob("*"))))
    return signature([digest(path.read_bytes()) for path in files if path.suffix in _CODE_SUFFIXES])


def signature(*parts: object) -> str:
    """`digest` of JSON values, whatever the order of their keys."""
    return digest(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode())


_PACKAGES = (
    *("detoxeval", "snakemake", "torch", "transformers", "sentence-transformers", "tokenizers"),
    *("sacrebleu", "polars", "pyarrow", "numpy", "pulp"),
)


@cache
def versions() -> dict[str, str]:
    """The installed version of Python and of each such package, by name."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
