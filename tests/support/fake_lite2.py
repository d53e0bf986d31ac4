"""A lite2 that goes by a few words, and reads 20 of a text."""

import re

import numpy as np

from detoxeval.protocols.lite2 import VALUES
from support.fakes.fake_models import FakeModel

RUDE = re.compile(r"damn|stupid|lousy|bloody|idiot|blöde")


class FakeLite2(FakeModel):
    """An output with a rude word is toxic, one with 'never' is changed, and 'of of' is broken."""

    budget = 20_000

    def value(self, tokens):
        output, source, _ = self.texts[self.key(tokens)]
        rude = RUDE.search(output)
        sim, fl = float("never" not in output), float("of of" not in output)
        values = {
            "sta": float(not rude),
            "sim": sim,
            "similarity": sim,
            "fl": fl,
            "fluency_output": fl,
            "toxicity_source": 9 if RUDE.search(source) else -9,
            "toxicity_output": 9 if rude else -9,
            "toxic_0_start": rude.start() if rude else 0,
            "toxic_0_end": rude.end() if rude else 0,
        }
        return np.array([values.get(name, 0) for name in VALUES])


def write_config(folder):
    """A config that names no protocol, and the fake's folder as lite2's model."""
    (folder / "fake").mkdir()
    (folder / "fake/weights").write_text("lite2")
    (folder / "gate.yaml").write_text("cache: cache\nmodels: {lite2: {name: ./fake}}\n")
