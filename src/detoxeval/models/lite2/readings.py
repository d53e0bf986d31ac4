"""Which tokens of a pair the critic reads."""

from difflib import SequenceMatcher

from detoxeval.models.lite.profiles import Profile
from detoxeval.models.lite2.network import Encoded, Reading

_ANCHOR = 3  # Shared tokens in a row. Fewer may match by chance.


def whole(text: Profile) -> Encoded:
    """All of a text that the encoder read."""
    return Encoded(text.ids, text.middle)


def side_by_side(output: Profile, source: Profile, limit: int) -> Reading:
    """The two texts, each ending where the other does if the encoder's `limit` cut that one.

    Deleting an early word moves the cut along, and what then comes into view is no new claim.
    """
    if max(len(output.ids), len(source.ids)) < limit:
        return whole(output), whole(source)
    of_output, of_source = output.ids[:-1].tolist(), source.ids[:-1].tolist()
    blocks = SequenceMatcher(None, of_output, of_source, autojunk=False).get_matching_blocks()
    if not (anchors := [block for block in blocks if block.size >= _ANCHOR]):
        return whole(output), whole(source)
    in_output, in_source, size = anchors[-1]
    return (
        _up_to(output, in_output + size) if len(source.ids) >= limit else whole(output),
        _up_to(source, in_source + size) if len(output.ids) >= limit else whole(source),
    )


def _up_to(text: Profile, end: int) -> Encoded:
    """The tokens before `end`, and the marker that closes the text."""
    kept = [*range(end), -1]
    return Encoded(text.ids[kept], text.middle[kept])
