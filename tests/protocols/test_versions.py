"""A partition is current while its protocol's version is, so a version must fix its scores."""

import numpy as np
import polars as pl
import pytest

from detoxeval.cache.store import ModelCache, input_key
from detoxeval.core.signatures import signature
from detoxeval.models.resolved import ResolvedModel
from detoxeval.protocols.registry import PROTOCOLS, get_protocol
from detoxeval.scoring.bound_protocol import BoundProtocol

# Never edit a line. A corrected formula raises its protocol's `version`, and adds one here.
FINGERPRINTS = {
    ("pan2025", "1"): "2acbf2e1970c4e7f12d4c880712e0f10",
    ("pan2025-paper", "1"): "0f07419604a1eb2f14bc9794930b5764",
    ("pan2024", "1"): "e4ae09da913808520ee0a3a334b3c285",
    ("lite", "1"): "5f78d516eaf78c0cc7222b7c492352b2",
    ("lite2", "1"): "4ac629dbcfe6f1045cd86622cc83dd2b",
    ("lite2", "2"): "4666703c665904a76a4a444539b8c07c",
    ("russe2022", "1"): "ca5942b25c84016a26e7393a3bcbdc07",
    ("paradetox2024", "1"): "92f0f15b0ed7c01b53e5a33f7bff7874",
}

WORDS = ["you", "fool", "please", "stop", "that", "now", "\u200b", " "]
WIDTHS = {"classifier": 2, "embedder": 8, "xcomet-lite": 1, "lite2": 15}
WIDTHS |= {"pooler": 8, "pair-classifier": 1}


def rows(protocol):
    """With ties, empty and missing outputs, and none, one or several references."""
    chance = np.random.RandomState(0)

    def text():
        return " ".join(chance.choice(WORDS, chance.randint(1, 3)))

    made = [
        (
            at,
            f"l{at % 3}",
            text(),
            [text() for _ in range(max(at % 3, protocol.needs_references))],
            text() if at % 20 else None,
        )
        for at in range(900)
    ]
    schema = {
        "row": pl.Int64,
        "lang": pl.String,
        "source": pl.String,
        "references": pl.List(pl.String),
        "output": pl.String,
    }
    return pl.DataFrame(made, schema, orient="row")


@pytest.mark.parametrize("name", PROTOCOLS.built_in)
def test_a_changed_score_needs_a_new_version(name, tmp_path):
    protocol = get_protocol(name)
    models = {
        role: ResolvedModel(kind=spec.kind, sources={}, options={"model": role}, spec=spec)
        for role, spec in protocol.models.items()
    }
    scoring, given = BoundProtocol(protocol, models, tmp_path), rows(protocol)
    for role, model in models.items():
        keys = sorted(map(input_key, scoring.demand(role, given).inputs))
        values = np.random.RandomState(1).dirichlet(np.ones(WIDTHS[model.kind] + 1), len(keys))[
            :, 1:
        ]
        if model.kind == "classifier":
            values /= values.sum(1, keepdims=True)
        ModelCache(tmp_path, model.signature).write(
            keys, keys, values.astype(np.float32), [False] * len(keys)
        )
    scores = scoring.segments("team", given).select(pl.col(protocol.scores).round(7))
    assert scores["j"].n_unique() > 100
    assert FINGERPRINTS.get((name, protocol.definition.version)) == signature(scores.rows())
