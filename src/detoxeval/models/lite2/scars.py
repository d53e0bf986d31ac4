"""The marks that a word filter leaves in a text. A rule sees these more surely than a network."""

import re

_COMMA, _STOP = ",，、،፣", "!?。！？؟።।"
_STRANDED = re.compile(
    # A comma may follow a full stop at once, as in "etc.,", and precede one, as in "5, .5".
    rf"(?:^|[{_COMMA}{_STOP}:;—]|\.\s)\s*[{_COMMA}]|[{_COMMA}]\s*(?:[{_STOP}]|\.(?![\w.])|$)"
)


def has_scar(source: str, output: str) -> bool:
    """Whether the output has a new comma with nothing beside it, or starts in mid-sentence."""
    # A source with such commas has its own habits, or was split into tokens.
    if _STRANDED.search(output) and not _STRANDED.search(source):
        return True
    first, *second = output.split()[:2] or [""]
    # The whole word is tested, since a sentence may begin with a name such as "iPhone".
    return source[:1].isupper() and first.islower() and " ".join(["", first, *second]) in source
