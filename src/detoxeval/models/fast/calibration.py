"""The fixed, model-written texts from which `precision: fast` learns a network's usual ranges.

They are never a campaign's own, so no score depends on what else was submitted. To change them
changes every fast value, and so needs a new name for the arithmetic.
"""

from pathlib import Path

from detoxeval.models.base import Input


def pairs() -> list[Input]:
    """In each of the task's languages, a rude text and a polite one."""
    lines = Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines()
    return [tuple(line.split("\t")) for line in lines]


def singles() -> list[Input]:
    return [(text,) for pair in pairs() for text in pair]


def triples() -> list[Input]:
    """As an output, a source and no reference."""
    return [(polite, rude, None) for rude, polite in pairs()]
