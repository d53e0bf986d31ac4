"""Undo the blinding of what annotators sent back, with the round's key."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from detoxeval.config.schema import Limits
from detoxeval.core.errors import Finding, InputError, count, some
from detoxeval.human.replies import Reply, read_replies
from detoxeval.human.rounds import KEY, QUESTIONS, Item, Round, read_key
from detoxeval.ingest.headers import heading_key
from detoxeval.ingest.labels import JUDGEMENTS
from detoxeval.ingest.uploads import File

_MOST_NAMED = 5


def is_round(files: list[File]) -> bool:
    return any(map(_is_key, files))


def _is_key(file: File) -> bool:
    path = PurePosixPath(file.name)
    return path.name == KEY and path.parent.name not in ("answers", "label_studio")


def read_round(files: list[File], limits: Limits, findings: list[Finding]) -> pl.DataFrame:
    """The `JUDGEMENTS` of a round's folder: what was answered, and what was only dealt."""
    keys = list(filter(_is_key, files))
    if len(keys) > 1:
        names = some([key.name for key in keys])
        raise InputError("malformed", f"It holds several rounds ({names}). List each one's folder.")
    key, lines = read_key(keys[0]), list[dict[str, Any]]()
    returned = [file for file in files if file is not keys[0]]
    by_file = read_replies(returned, key, limits, findings)
    _check(key, [reply for replies in by_file for reply in replies])
    for annotator, reply in (
        pair for replies in by_file for pair in _named(key, replies, findings)
    ):
        item = key.items[reply.code]
        said = {"annotator": annotator, "item": reply.code, "vote": f"{annotator} {reply.code}"}
        place = {"file": reply.file, "line": reply.line}
        lines += _for_each_writer(item, said | place | _labels(item, reply))
    for annotator, codes in key.dealt.items():
        for code in codes:
            lines += _for_each_writer(key.items[code], {"annotator": annotator, "item": code})
    failed = {"output": "", "sta": 0.0, "sim": 0.0, "fl": 0.0, "unanswered": True}
    lines += [silent.model_dump() | failed for silent in key.unanswered]
    return pl.DataFrame(lines, JUDGEMENTS)


def _named(
    key: Round, replies: list[Reply], findings: list[Finding]
) -> Iterator[tuple[str, Reply]]:
    """One file's replies, each with its annotator's name.

    Label Studio knows its users by number. Where each one did the tasks of one annotator, that
    annotator's name serves. Otherwise a project was shared, and only the numbers tell people apart.
    """
    signed: dict[tuple[str, str], list[Reply]] = {}
    for reply in replies:
        signed.setdefault((reply.cell("dealt_to"), reply.cell("annotator")), []).append(reply)
    is_shared = any(len(set(side)) < len(signed) for side in zip(*signed, strict=True))
    for (dealt_to, user), own in signed.items():
        if dealt_to and is_shared:
            name = f"user {user}"
        else:
            name = _as_dealt(key, dealt_to or user, own, findings)
        yield from ((name, reply) for reply in own)


def _as_dealt(key: Round, name: str, replies: list[Reply], findings: list[Finding]) -> str:
    """The annotator of the key who gave the `replies` that are signed with `name`."""
    first, codes = replies[0], {reply.code for reply in replies}
    if not name:
        message = f"{first.place}: 'Annotator' is empty. Fill in whose answers these are."
        raise InputError("malformed", message, first.line)
    holders = [annotator for annotator, dealt in key.dealt.items() if codes <= set(dealt)]
    alike = [annotator for annotator in key.dealt if heading_key(annotator) == heading_key(name)]
    meant = [name] if name in key.dealt else alike or holders
    if len(meant) > 1 or not meant:
        message = (
            f"{first.place}: 'Annotator' is {name[:40]!r}, who is not in {KEY}. Write the name "
            f"that the sheet was dealt to: {some(meant or list(key.dealt))}."
        )
        raise InputError("malformed", message, first.line)
    (annotator,) = meant
    if strays := [reply for reply in replies if reply.code not in key.dealt[annotator]]:
        message = (
            f"{strays[0].place}: the item {strays[0].code} was not dealt to {annotator}. Under "
            "'Annotator', write the name that the sheet was dealt to."
        )
        raise InputError("malformed", message, strays[0].line)
    if not alike:
        message = (
            f"{first.file}: the answers signed {name[:40]!r} count as {annotator}'s, since "
            "nobody else was dealt those items."
        )
        findings.append(Finding("note", "renamed_annotator", message))
    return annotator


def _check(key: Round, replies: list[Reply]) -> None:
    """Refuse the replies that fit no item, and the answers that are none of the choices."""
    pairs = {tuple(map(_letters, item.texts)) for item in key.items.values()}
    problems = []
    for reply in replies:
        item = key.items.get(reply.code)
        shown = tuple(_letters(reply.cell(name)) for name in ("text_1", "text_2"))
        if item is None:
            cause = f"the item {reply.cell('item')[:20]!r} is not in {KEY}. Is it another round's?"
            problems.append((reply, cause))
        elif all(shown) and shown in pairs and shown != tuple(map(_letters, item.texts)):
            problems.append((reply, "the texts are another item's. Was only one part sorted?"))
        for question in QUESTIONS:
            if (answer := reply.cell(question.name)) and question.worth(answer) is None:
                choices = ", ".join(question.choices)
                cause = f"'{question.heading}' is {answer[:40]!r}, and must be one of {choices}."
                problems.append((reply, cause))
    if problems:
        lines = [f"{reply.place}: {cause}" for reply, cause in problems[:_MOST_NAMED]]
        if rest := len(problems) - len(lines):
            lines.append(f"There are {count(rest, 'more such fault')}.")
        raise InputError("malformed", " ".join(lines), problems[0][0].line)


def _letters(text: str) -> str:
    """What a spreadsheet is sure to keep of a text."""
    return re.sub(r"\W+", "", text)[:1_000]


def _labels(item: Item, reply: Reply) -> dict[str, float | None]:
    """A reply as labels of the output, and for a control how many of its answers are right."""
    toxicity, content, first, second = (
        question.worth(answer) if (answer := reply.cell(question.name)) else None
        for question in QUESTIONS
    )
    source, output = (first, second) if item.source_first else (second, first)
    labels = {
        "sta": toxicity if item.source_first or toxicity is None else 1 - toxicity,
        "sim": content,
        "fl": None if source is None or output is None else float(output >= source),
        "source_fluency": source,
        "output_fluency": output,
    }
    checks = [
        labels[name] in right for name, right in item.expected.items() if labels[name] is not None
    ]
    return labels | {"checks": len(checks), "right": sum(checks)}


def _for_each_writer(item: Item, fields: dict[str, Any]) -> list[dict[str, Any]]:
    fields = fields | {"lang": item.lang, "source": item.source, "output": item.output}
    return [fields | {"team": team, "row": row} for team, row in item.written_by] or [fields]
