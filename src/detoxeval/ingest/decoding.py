"""Bytes to text, and text to lines. An encoding other than Unicode is reported as a guess."""

import re
from collections.abc import Iterator

import chardet

from detoxeval.core.errors import InputError
from detoxeval.core.findings import Finding
from detoxeval.ingest.uploads import File

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What Windows, DOS and old Macs save the task's languages in.
_LEGACY = (
    *("cp1250", "cp1251", "cp1252", "cp1255", "cp1256", "cp850", "cp866", "koi8-u", "mac-roman"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004"),
)


def decode(file: File, findings: list[Finding]) -> str:
    """The text of a file."""
    encoding = chardet.detect(
        file.data,
        max_bytes=len(file.data) + 1,
        include_encodings=_UNICODE + _LEGACY,
        prefer_superset=False,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        message = f"{file.name} does not look like text. Send a TSV with a header, in UTF-8."
        raise InputError("unreadable", message)
    if encoding not in _UNICODE:
        message = f"{file.name} is not UTF-8, and was read as {encoding}. Save it as UTF-8."
        findings.append(Finding("warning", "encoding_guessed", message))
    try:
        text = file.data.decode(encoding)
    except UnicodeDecodeError as error:
        line = file.data.count(b"\n", 0, error.start) + 1
        message = f"{file.name}, line {line}: a character is cut or broken. Is the file complete?"
        raise InputError("encoding", message, line) from error
    if "\0" in text:  # A transfer may reserve a file's room before it fills it.
        line = text.count("\n", 0, text.index("\0")) + 1
        message = f"{file.name} is not text, or is unfinished: line {line} has a zero byte."
        raise InputError("unreadable", message, line)
    return text


def lines(text: str, *, with_ends: bool = False) -> Iterator[str]:
    """The lines as `wc -l` and Python's writers see them, one at a time.

    A lone CR ends a line only in a file where most do so. Elsewhere it is part of a text, and to
    split there, as `str.splitlines` does, would shift every later row.
    """
    whole = _lines_ending_in_cr_or_lf(text) if _is_mostly_cr(text) else _lines_ending_in_lf(text)
    return whole if with_ends else (line.rstrip("\r\n") for line in whole)


def _is_mostly_cr(text: str) -> bool:
    if "\r" not in text:
        return False
    return text.count("\r") - text.count("\r\n") - text.count("\r\r\n") > text.count("\n")


def _lines_ending_in_cr_or_lf(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n|\Z)", text) if match[0])


def _lines_ending_in_lf(text: str) -> Iterator[str]:
    start, length = 0, len(text)
    while start < length:
        end = text.find("\n", start) + 1 or length
        yield text[start:end]
        start = end
